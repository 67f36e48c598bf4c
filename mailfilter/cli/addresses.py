"""A mail address as an argument."""

from argparse import ArgumentTypeError


def address(text: str) -> str:
    from mailfilter.config import values

    try:
        return values.address(text.strip().strip("<>"))
    except ValueError as problem:
        raise ArgumentTypeError(f"cannot use {text!r}; {problem}") from None
