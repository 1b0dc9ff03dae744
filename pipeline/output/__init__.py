"""What commands print and write: progress bars, tables and folders of results."""
