"""The pages and pictures that sum up a run."""
