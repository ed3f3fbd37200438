"""Reading and checking gesture datasets."""
