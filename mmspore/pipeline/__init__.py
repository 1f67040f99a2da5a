"""A run: its sources, its stages, and the results that follow from them."""
