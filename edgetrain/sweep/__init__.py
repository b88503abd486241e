"""Many training runs, and the best model for each size."""
