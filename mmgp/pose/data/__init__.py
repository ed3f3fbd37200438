"""Reading and checking keypoint datasets."""
