"""Cards, model files and downloads."""
