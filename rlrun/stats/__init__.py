"""Statistics of scores: aggregates, intervals and smoothing, and numbers as a person reads them."""
