"""ONNX graphs, written for the runtimes instead of traced."""
