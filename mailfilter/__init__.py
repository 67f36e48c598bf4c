"""A trainable spam filter."""

__version__ = "0.1.0"
