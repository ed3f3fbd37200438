"""Starting ACW-HRNet so that it computes, as nearly as it can, what a trained Lite-HRNet does."""
