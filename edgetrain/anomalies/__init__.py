"""Models that learn the normal states of a machine: from no data, or from recordings."""
