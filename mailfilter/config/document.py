"""A YAML file as a tree of text with line numbers. The schema, not YAML, gives values a type."""

from pathlib import Path
from typing import Any

from mailfilter.errors import ConfigError

LARGEST_FILE = 4 * 1024 * 1024
DEEPEST = 20
NULL = ("", "~", "null", "Null", "NULL")


class Node:
    """`value` is None, a str, a list of nodes, or for a mapping a tuple of pairs of nodes."""

    def __init__(self, line: int, value: Any, plain: bool = False) -> None:
        self.line = line
        self.value = value
        self.plain = plain  # written without quotes


def parse(file: Path) -> Node:
    import yaml

    try:
        with file.open("rb") as stream:
            source = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(f"{file}: cannot read the config: {error.strerror}") from None
    if len(source) > LARGEST_FILE:
        raise ConfigError(f"{file}: a config may have at most 4 MB; is this the right file?")

    def tree(node: Any) -> Node:
        line = node.start_mark.line + 1
        if node.id == "sequence":
            return Node(line, [tree(item) for item in node.value])
        if node.id == "mapping":
            return Node(line, tuple((tree(key), tree(value)) for key, value in node.value))
        return Node(
            line, None if not node.style and node.value in NULL else node.value, not node.style
        )

    try:
        root = yaml.compose(source, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ConfigError(f"{file}: {error}") from None
    return tree(root) if root else Node(1, None)
