"""Reading data, and holding it on disk so that it need not fit in memory."""
