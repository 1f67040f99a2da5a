"""From an image to records, over a runtime that is handed in."""
