"""Files → checked tables → one screened xarray Dataset."""
