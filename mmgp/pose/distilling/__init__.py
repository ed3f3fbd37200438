"""Learning from a trained model as well as from the labels."""
