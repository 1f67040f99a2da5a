"""Checkpoint files, and putting their weights into models."""
