def annealed(value: float, final_fraction: float, progress: float) -> float:
    """Falls in a line from `value` to `final_fraction` of it, as `progress` goes from 0 to 1."""
    return value * (final_fraction + (1 - final_fraction) * (1 - progress))
