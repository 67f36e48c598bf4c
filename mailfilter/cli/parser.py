"""Builds the argument parser from the modules in `commands`."""

import argparse
import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from mailfilter import __version__
from mailfilter.cli import commands


def command_names() -> list[str]:
    files = sorted(os.listdir(commands.__path__[0]))
    return [f[:-3].replace("_", "-") for f in files if f.endswith(".py") and f[0] != "_"]


def build(names: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mailfilter",
        description="A trainable spam filter that learns from forwarded mail.",
        epilog="`mailfilter COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"mailfilter {__version__}")
    _add_config(parser, None)
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in names:
        module = import_module(f"{commands.__name__}.{name.replace('-', '_')}")
        text = (module.__doc__ or "").strip()
        command = choices.add_parser(
            name,
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        _add_config(command, argparse.SUPPRESS)
        command.set_defaults(run=module.run, parser=command)
    return parser


def _add_config(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        default=default,
        metavar="FILE",
        help="the config file (default: $MAILFILTER_CONFIG, else "
        "~/.config/mailfilter/mailfilter.yaml, else /etc/mailfilter/mailfilter.yaml)",
    )


def parse(arguments: list[str]) -> argparse.Namespace:
    """Import only the command that is asked for, where it is plain which."""
    names = command_names()
    rest = arguments
    while rest and rest[0].startswith(("-c", "--config")):
        rest = rest[2 if rest[0] in ("-c", "--config") else 1 :]
    if rest and rest[0] in names:
        try:
            return build(rest[:1]).parse_args(arguments)
        except SystemExit as stop:
            if stop.code and rest[0] == "filter":  # any other code could bounce the message
                raise SystemExit(os.EX_TEMPFAIL) from None
            raise

    from difflib import get_close_matches

    parser = build(names)
    if rest and rest[0][:1] != "-" and (close := get_close_matches(rest[0], names, 1)):
        parser.error(f"unknown command {rest[0]!r}; did you mean {close[0]!r}?")
    if not arguments:
        parser.exit(2, parser.format_help())
    return parser.parse_args(arguments)
