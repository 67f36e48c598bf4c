"""A YAML file as a tree of text with line numbers. The schema, not YAML, gives values a type."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mailfilter.errors import ConfigError

LARGEST_FILE = 4 * 1024 * 1024
DEEPEST = 20
NULL = ("", "~", "null", "Null", "NULL")
QUOTE_IT = 'put a value in "quotes" if it starts with one of * @ [ { % & ! ` > | or holds ": "'


class Node:
    """`value` is None, a str, a list of nodes, or for a mapping a tuple of pairs of nodes."""

    def __init__(self, line: int, value: Any, plain: bool = False) -> None:
        self.line = line
        self.value = value
        self.plain = plain  # written without quotes


class Mistake(Exception):
    """Something wrong at a line of the file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def parse(file: Path) -> Node:
    try:
        with file.open("rb") as stream:
            source = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(f"{file}: cannot read the config: {error.strerror}") from None
    if len(source) > LARGEST_FILE:
        raise ConfigError(f"{file}: a config may have at most 4 MB; is this the right file?")

    events = yaml.parse(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        documents = [
            _node(event, events, {}, 0) for event in events if isinstance(event, yaml.NodeEvent)
        ]
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise Mistake(line, f"{error.reason}; save the file as plain UTF-8 text") from None
    except yaml.MarkedYAMLError as error:
        raise _explained(error, source) from None
    first, *others = [node for node in documents if node.value is not None] or [Node(1, None)]
    if others:
        raise Mistake(others[0].line, 'a second document starts here; remove the "---" above')
    return first


def _node(event: Any, events: Iterator[Any], anchors: dict[str, Node], depth: int) -> Node:
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise Mistake(line, f'"*{event.anchor}" refers to nothing; {QUOTE_IT}')
        return anchors[event.anchor]
    if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
        raise Mistake(line, f'YAML takes "{event.tag}" for a tag; {QUOTE_IT}')
    if depth > DEEPEST:
        raise Mistake(line, "nested too deeply; is this the right file?")

    if isinstance(event, yaml.ScalarEvent):
        if event.anchor and not event.value:
            raise Mistake(line, f'YAML takes "&{event.anchor}" for an anchor; {QUOTE_IT}')
        plain = not event.style
        node = Node(line, None if plain and event.value in NULL else event.value, plain)
    else:
        items = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            items.append(_node(inner, events, anchors, depth + 1))
        node = Node(line, _pairs(items) if isinstance(event, yaml.MappingStartEvent) else items)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _pairs(items: list[Node]) -> tuple[tuple[Node, Node], ...]:
    """A mapping's own pairs, then those that it takes over with `<<: *anchor`."""
    own, inherited = [], {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.value, str):
            raise Mistake(key.line, f"a key must be a word; {QUOTE_IT}")
        if key.value != "<<":
            own.append((key, value))
            continue
        for other in reversed(value.value) if isinstance(value.value, list) else [value]:
            if not isinstance(other.value, tuple):
                raise Mistake(key.line, 'write "<<: *name", where "&name" marks a group of keys')
            inherited.update({pair[0].value: pair for pair in other.value})
    for key, _ in own:
        inherited.pop(key.value, None)
    return (*own, *inherited.values())


def _explained(error: Any, source: bytes) -> Mistake:
    lines = source.splitlines()
    for number, line in enumerate(lines[: error.problem_mark.line + 1], 1):
        if "\N{NO-BREAK SPACE}".encode() in line.partition(b"#")[0]:
            return Mistake(number, "this line holds a no-break space; type it anew")
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    text = b"".join(lines[mark.line : mark.line + 1])
    value = text.partition(b": ")[2].strip() or text.strip().removeprefix(b"- ")
    if b"\t" in text:
        advice = "use spaces in place of tabs"
    elif text.startswith(b"```"):
        advice = "remove the lines of ``` that were copied with the text"
    elif "escape" in error.problem or "hexdec" in error.problem:
        advice = "put a value with backslashes in 'single quotes'"
    elif value.startswith(tuple(bytes([sign]) for sign in b"*@[{%&!`>|")) or b": " in value:
        advice = f"close any open bracket, and {QUOTE_IT}"
    elif "quoted" in (error.context or ""):
        advice = "close the quotes"
    else:
        advice = 'check that this line and the one above read "key: value" and are indented right'
    return Mistake(mark.line + 1, f"not valid YAML ({error.problem}); {advice}")
