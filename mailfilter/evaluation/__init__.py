"""How well the filter would have done on mail whose labels are known."""
