"""What training and prediction share. Nothing here imports torch or OpenMMLab."""
