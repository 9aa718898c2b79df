"""The files, and the parts of pages, that are generated."""
