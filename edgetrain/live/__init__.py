"""Running a model on samples as they arrive."""
