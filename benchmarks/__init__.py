"""Speed, learning and fault benchmarks. Run `python -m benchmarks --help`."""
