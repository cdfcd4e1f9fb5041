"""Tables → one xarray Dataset: the time step, quality control and the carried history."""
