"""The config schema, the objects built from it, and the jobs: train, evaluate, record."""
