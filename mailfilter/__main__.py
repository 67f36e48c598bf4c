"""`python -m mailfilter`."""

from mailfilter.cli import main

main()
