"""YAML to frozen, checked settings."""

from mailfilter.config.loader import find, load
from mailfilter.config.schema import Endpoint
from mailfilter.config.settings import Settings

__all__ = ["Endpoint", "Settings", "find", "load"]
