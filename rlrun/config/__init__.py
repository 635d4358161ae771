"""The schema, its layers of defaults, Hydra, and stored configs with the rule on trust."""
