"""The running daemon: its sockets, its processes and its signals."""

from mailfilter.daemon.listeners import preflight
from mailfilter.daemon.master import serve

__all__ = ["preflight", "serve"]
