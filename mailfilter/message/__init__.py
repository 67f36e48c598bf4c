"""Bytes to an Extract, and the header splice. No I/O, and no input raises."""

from mailfilter.message.extraction import extract
from mailfilter.message.mime import Part, walk
from mailfilter.message.record import Extract, identity
from mailfilter.message.splice import stamp, untagged
from mailfilter.message.text import printable

__all__ = ["Extract", "Part", "extract", "identity", "printable", "stamp", "untagged", "walk"]
