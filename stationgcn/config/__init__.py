"""The project file: settings and sources."""
