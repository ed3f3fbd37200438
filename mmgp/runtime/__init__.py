"""Running a model: the engine, ONNX graphs, ONNX Runtime and OpenVINO."""
