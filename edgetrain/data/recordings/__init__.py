"""Recordings: samples in time, and the windows that are cut from them."""
