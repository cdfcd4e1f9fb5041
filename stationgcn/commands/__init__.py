"""One module per command, each with a `run`: terminal output around a flow or a library call."""
