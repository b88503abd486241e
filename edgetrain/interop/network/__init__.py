"""Other people's networks as chains of ops: what the readers of ONNX and TensorFlow Lite share."""
