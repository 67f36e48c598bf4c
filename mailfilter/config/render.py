"""The schema, written out: as a commented config file, and as the tables of the reference."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from mailfilter.config.document import NULL
from mailfilter.config.loader import OFF, alternatives
from mailfilter.config.settings import Settings
from mailfilter.config.values import spell

TYPE_NAMES = {
    str: "text",
    int: "whole number",
    float: "number",
    bool: "true or false",
    Path: "path",
}


def commented(stated: Mapping[str, Any], *, every_key: bool) -> str:
    """YAML with these values, nested as in the file, and with `every_key` all defaults too."""
    return "\n".join(_lines(Settings, MISSING, stated, every_key, "")).strip() + "\n"


def _lines(
    section: Any, defaults: Any, stated: Mapping[str, Any], every_key: bool, indent: str
) -> Iterator[str]:
    for key in fields(section):
        if not (every_key or key.name in stated):
            continue
        if not indent:
            yield ""
        comment = f"{indent}# "
        yield from textwrap.wrap(
            key.metadata["doc"],
            88,
            initial_indent=comment,
            subsequent_indent=comment,
            break_on_hyphens=False,
            break_long_words=False,
        )
        default = _default(key, defaults)
        if is_dataclass(default):
            yield f"{indent}{key.name}:"
            yield from _lines(default, default, stated.get(key.name, {}), every_key, f"{indent}  ")
        else:
            yield f"{indent}{key.name}: {_yaml(key.type, stated.get(key.name, default))}"


def _default(key: Field[Any], defaults: Any) -> Any:
    own = key.default if key.default_factory is MISSING else key.default_factory()
    return getattr(defaults, key.name, own)


def _yaml(kind: Any, value: Any) -> str:
    kind = alternatives(kind)[0]
    if value is None:
        return "null"
    if get_origin(kind) is dict:
        name, entry = get_args(kind)
        return (
            "{" + ", ".join(f"{_yaml(name, k)}: {_yaml(entry, v)}" for k, v in value.items()) + "}"
        )
    if get_origin(kind) is tuple:
        return "[" + ", ".join(_yaml(get_args(kind)[0], item) for item in value) + "]"
    text = value if isinstance(value, str) else spell(kind, value)
    plain = re.fullmatch(r"-?[\w/.]([\w/.@+-]|[: ](?=[\w/]))*", text)
    special = isinstance(value, str) and text.lower() in (*NULL, *OFF)
    return text if plain and not special else json.dumps(text, ensure_ascii=False)


def reference() -> str:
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


def _rows(key: Field[Any], defaults: Any, prefix: str) -> Iterator[str]:
    default = _default(key, defaults)
    shown = "required" if default is MISSING else ""
    if not shown and not is_dataclass(default):
        shown = f"`{_yaml(key.type, default)}`"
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


def _type(kind: Any) -> str:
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
    return "null" if kind is NoneType else TYPE_NAMES.get(kind) or str(kind.__name__.lower())
