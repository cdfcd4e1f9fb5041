"""Files → three checked tables: stations, observations and forecasts."""
