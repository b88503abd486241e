"""One folder per board: board.toml, and the port and start-up code that it names."""
