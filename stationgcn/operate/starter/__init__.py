"""A first project file, drafted from the user's own files."""
