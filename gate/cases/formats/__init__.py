"""One reader for each format of case file."""
