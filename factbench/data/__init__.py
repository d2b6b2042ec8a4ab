"""Users' files and public data sets, read into records."""
