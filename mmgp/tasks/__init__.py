"""What pose and gestures share, and what each must answer for the tools above them."""
