"""Choosing and training a body of convolutions, for pictures and signals."""
