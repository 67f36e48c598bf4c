"""Measurements of mailfilter beside other filters. Run `python -m benchmarks --help`."""
