"""Models as C projects: writing, building, measuring and running them."""
