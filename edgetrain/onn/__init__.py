"""Operational neural networks: picture to picture, with other operators than multiply-and-add."""
