"""TREC indexes: a line of `spam PATH` or `ham PATH` for each message."""

import codecs
import os
from pathlib import Path

from mailfilter.errors import MailfilterError
from mailfilter.evaluation.replay import Labelled
from mailfilter.message import printable
from mailfilter.verdict import Label

LABELS: dict[str, Label] = {"ham": "ham", "spam": "spam"}
NAMED = 5  # bad entries that an error lists


def read_index(index: Path) -> list[Labelled[Path]]:
    """The files of an index, or of the one in a folder. Paths are relative to the index."""
    if os.path.isdir(index):
        index /= "index"
    try:
        content = index.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise MailfilterError(f"{index}: cannot read the index: {error.strerror}") from None
    if b"\0" in content:
        raise MailfilterError(f"{index}: this is not UTF-8 text; save the index as UTF-8")

    entries, unreadable = [], []
    for number, line in enumerate(content.splitlines(), 1):
        text = os.fsdecode(line).strip()
        if not text or text.startswith("#"):
            continue
        word, *rest = text.split(maxsplit=1)
        if word.lower() not in LABELS or not rest:
            raise MailfilterError(
                f'{index}:{number}: expected "spam PATH" or "ham PATH", found '
                f'"{printable(text[:80])}"; for mailboxes, use --spam and --ham'
            )
        name = rest[0].strip('"')
        path = index.parent / name
        if not os.path.isfile(path):
            path = index.parent / name.replace("\\", "/")  # written on Windows
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            unreadable.append(f"{index}:{number}: {printable(name)} is not a readable file")
        entries.append(Labelled(name, LABELS[word.lower()], path))

    if unreadable:
        advice = (
            f"{len(unreadable):,} of {len(entries):,} entries cannot be read; correct or remove "
            f"them (paths are relative to {index.absolute().parent})"
        )
        raise MailfilterError("\n".join([*unreadable[:NAMED], advice]))
    if not entries:
        raise MailfilterError(f'{index}: no messages; each line is "spam PATH" or "ham PATH"')
    return entries
