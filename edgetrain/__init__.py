"""Train the best network that fits a memory budget, write it as C, and prove that it fits."""

__version__ = "0.1.0"
