"""From a model description to every byte that it needs."""
