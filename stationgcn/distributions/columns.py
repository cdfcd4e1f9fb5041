"""The names of the columns that describe a predictive distribution."""


def quantile_column(level: float) -> str:
    """`q05`, `q50`, `q97.5`"""
    return "q" + "0" * (level < 0.1) + f"{100 * level:.10g}"


def threshold_column(threshold: float) -> str:
    """`p_above_0`, `p_above_2.5`"""
    return f"p_above_{threshold:.10g}"
