"""Putting firmware on a board or its emulator, and checking its answers."""
