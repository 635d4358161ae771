"""Past transitions: how they are stored, drawn, and joined into n-step returns."""
