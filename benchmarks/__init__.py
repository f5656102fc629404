"""Speed, memory and accuracy, beside peers. Run `python -m benchmarks`."""
