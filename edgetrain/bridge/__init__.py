"""Talking to a board over a serial line. docs/protocol.md has the bytes."""
