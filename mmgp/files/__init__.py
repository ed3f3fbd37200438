"""Reading users' JSON and tables, and writing files that are either whole or absent."""
