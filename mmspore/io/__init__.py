"""Images, label formats, sheets and tables: one module a format."""
