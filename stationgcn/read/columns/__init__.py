"""From a file's columns to ours: names, numbers, times and layout."""
