"""Images, labels, tables and results, as files."""
