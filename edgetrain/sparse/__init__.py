"""Sparse multi-layer perceptrons whose wiring evolves while they train."""
