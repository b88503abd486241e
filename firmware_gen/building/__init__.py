"""Making firmware of that C, with a board's compiler."""
