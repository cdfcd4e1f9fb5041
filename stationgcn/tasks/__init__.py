"""All that differs between correct, forecast and fill: which samples, first guess and features."""
