"""Pictures, and the pairs of them that picture-to-picture models learn from."""
