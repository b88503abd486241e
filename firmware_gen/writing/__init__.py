"""Writing a model as C."""
