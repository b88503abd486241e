"""One module per command, each with a `command`. Heavy imports go inside the function."""
