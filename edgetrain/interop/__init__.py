"""ONNX in both directions, and scikit-learn estimators."""
