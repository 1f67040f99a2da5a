"""Measure spores and stems in micrographs."""

__version__ = "0.1.0"
