"""Reading and writing tables and vfs files."""
