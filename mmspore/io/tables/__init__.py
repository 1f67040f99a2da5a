"""Sample sheets, count tables and result tables."""
