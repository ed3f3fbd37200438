"""Model files, ONNX, and running a model. Only `checkpoints`, `export`, `evaluation` and `pytorch` import torch."""
