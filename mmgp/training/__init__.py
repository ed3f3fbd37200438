"""From a config to MMEngine's Runner: training, testing, checking data and counting operations."""
