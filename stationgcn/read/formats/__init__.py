"""From a path to each file's columns as it has them."""
