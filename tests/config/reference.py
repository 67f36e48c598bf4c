"""The files that are generated from the code. `python -m tests.config.reference` writes them."""

import argparse
import textwrap
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType
from typing import Literal, get_args, get_origin

from mailfilter.cli.parser import build, command_names
from mailfilter.config import Settings
from mailfilter.config.loader import alternatives
from mailfilter.config.render import as_yaml, commented, default_of
from mailfilter.config.values import spell
from tests.support.machine import ROOT

MARK = "<!-- The rest is written by `python -m tests.config.reference`. -->\n"
EXAMPLE = """\
# Every key of mailfilter, with its default. Only next_hop must be stated.
# `mailfilter init` writes a short config for one deployment, and `mailfilter check-config`
# checks an edit. See docs/configuration.md.

"""
TYPE_NAMES = {
    str: "text",
    int: "whole number",
    float: "number",
    bool: "true or false",
    Path: "path",
}


def generated():
    def page(name, text):
        return (ROOT / name).read_text().partition(MARK)[0] + f"{MARK}\n{text}"

    example = commented({"next_hop": "127.0.0.1:10026"}, every_key=True)
    return {
        "config/mailfilter.yaml": EXAMPLE + example,
        "docs/configuration.md": page("docs/configuration.md", keys()),
        "docs/commands.md": page("docs/commands.md", commands()),
    }


def keys():
    """Markdown: a table of the top-level keys, then one for each section."""
    sections = [key for key in fields(Settings) if is_dataclass(key.type)]
    head = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
    top = (key for key in fields(Settings) if key not in sections)
    parts = ["### Top level", head + "\n".join(r for key in top for r in _rows(key, MISSING, ""))]
    for section in sections:
        rows = (_rows(key, section.default, f"{section.name}.") for key in fields(section.default))
        table = head + "\n".join(row for some in rows for row in some)
        parts += [f"### `{section.name}`", section.metadata["doc"], table]
    return "\n\n".join(parts) + "\n"


def _rows(key, defaults, prefix):
    default = default_of(key, defaults)
    shown = "required" if default is MISSING else ""
    if not shown and not is_dataclass(default):
        shown = f"`{as_yaml(key.type, default)}`"
    kind = alternatives(key.type)[0]
    bounds = [
        f", {words} {spell(kind, key.metadata[end])}"
        for end, words in (("low", "at least"), ("high", "at most"))
        if key.metadata[end] is not None
    ]
    cells = (f"`{prefix}{key.name}`", _type(key.type) + "".join(bounds), shown, key.metadata["doc"])
    yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    inner, place = (get_args(kind)[1], ".NAME.") if get_origin(kind) is dict else (kind, ".")
    if is_dataclass(inner):
        for child in fields(inner):
            own = default if is_dataclass(default) else MISSING
            yield from _rows(child, own, prefix + key.name + place)


def _type(kind):
    if len(alternatives(kind)) > 1:
        return " or ".join(map(_type, alternatives(kind)))
    if get_origin(kind) is Literal:
        return " or ".join(f"`{word}`" for word in get_args(kind))
    if get_origin(kind) is tuple:
        return f"list of {_type(get_args(kind)[0])}"
    if get_origin(kind) is dict:
        return "map from {} to {}".format(*map(_type, get_args(kind)))
    if is_dataclass(kind):
        return "keys"
    return "null" if kind is NoneType else TYPE_NAMES.get(kind) or kind.__name__.lower()


def commands():
    parsers = _subcommands(build(command_names()))
    index = [
        f"| [`{name}`](#mailfilter-{name}) | {parser.description.splitlines()[0]} |"
        for name, parser in parsers.items()
    ]
    parts = ["\n".join(["| Command | Purpose |", "|---|---|", *index])]
    parts += [part for parser in parsers.values() for part in _command(parser, "##")]
    return "\n\n".join(parts) + "\n"


def _subcommands(parser):
    groups = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    return groups[0].choices if groups else {}


def _command(parser, level):
    usage = (
        " ".join(parser.format_usage().split()[1:]).replace(" [-h]", "").replace(" [-c FILE]", "")
    )
    yield f"{level} {parser.prog}"
    yield (
        "```text\n"
        + textwrap.fill(usage, 96, subsequent_indent="    ", break_on_hyphens=False)
        + "\n```"
    )
    for paragraph in filter(None, (parser.description or "").split("\n\n")):
        example = paragraph.startswith(" ")
        yield f"```text\n{textwrap.dedent(paragraph)}\n```" if example else paragraph
    rows = [
        f"| `{_spelled(action)}` | {action.help % vars(action)} |"
        for action in parser._actions
        if action.help and action.dest not in ("help", "config")
    ]
    if rows:
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
    for subcommand in _subcommands(parser).values():
        yield from _command(subcommand, level + "#")


def _spelled(action):
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    words = [*action.option_strings[-1:], *([] if action.nargs == 0 else [value])]
    return " ".join(words).replace("|", "\\|")


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text)
