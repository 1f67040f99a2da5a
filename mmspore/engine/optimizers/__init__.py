"""Optimisers and their wrappers."""
