"""The one error that means "mend your input" rather than "the program failed"."""


class InputError(ValueError):
    """Bad files, tables or settings. The message names the place and the mend; commands exit with 2."""
