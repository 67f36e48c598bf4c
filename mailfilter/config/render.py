"""The schema, written out as a commented config file."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any, get_args, get_origin

from mailfilter.config.document import NULL
from mailfilter.config.loader import OFF, alternatives
from mailfilter.config.settings import Settings
from mailfilter.config.values import spell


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
        default = default_of(key, defaults)
        if is_dataclass(default):
            yield f"{indent}{key.name}:"
            yield from _lines(default, default, stated.get(key.name, {}), every_key, f"{indent}  ")
        else:
            yield f"{indent}{key.name}: {as_yaml(key.type, stated.get(key.name, default))}"


def default_of(key: Field[Any], defaults: Any) -> Any:
    own = key.default if key.default_factory is MISSING else key.default_factory()
    return getattr(defaults, key.name, own)


def as_yaml(kind: Any, value: Any) -> str:
    kind = alternatives(kind)[0]
    if value is None:
        return "null"
    if get_origin(kind) is dict:
        name, entry = get_args(kind)
        return (
            "{"
            + ", ".join(f"{as_yaml(name, k)}: {as_yaml(entry, v)}" for k, v in value.items())
            + "}"
        )
    if get_origin(kind) is tuple:
        return "[" + ", ".join(as_yaml(get_args(kind)[0], item) for item in value) + "]"
    text = value if isinstance(value, str) else spell(kind, value)
    plain = re.fullmatch(r"-?[\w/.]([\w/.@+-]|[: ](?=[\w/]))*", text)
    special = isinstance(value, str) and text.lower() in (*NULL, *OFF)
    return text if plain and not special else json.dumps(text, ensure_ascii=False)
