"""Labelled mail for the benchmarks."""

import random
import re
from collections.abc import Iterable
from pathlib import Path

from mailfilter.errors import MailfilterError
from mailfilter.evaluation.index import read_index
from mailfilter.evaluation.replay import Labelled

Corpus = list[Labelled[bytes]]


def load(folder: Path, limit: int | None = None) -> Corpus:
    entries = read_index(folder)[:limit]
    return [Labelled(source, label, path.read_bytes()) for source, label, path in entries]


def find(folder: Path, names: list[str] | None = None) -> list[Path]:
    """The named corpora in a folder, or else all that have an index."""
    found = [folder / name for name in names or []]
    found = found or sorted(index.parent for index in folder.glob("*/index"))
    if not found:
        raise MailfilterError(f"{folder}: no corpora; each is a folder with a TREC index")
    return found


def shuffled(corpus: Corpus, seed: int = 0) -> Corpus:
    """The order of `mailfilter evaluate --shuffle SEED`."""
    mixed = list(corpus)
    random.Random(seed).shuffle(mixed)
    return mixed


def write_mbox(file: Path, messages: Iterable[bytes]) -> Path:
    with file.open("wb") as mbox:
        for raw in messages:
            quoted = re.sub(rb"\n(>*From )", rb"\n>\1", raw) if b"From " in raw else raw
            mbox.write(b"From sender@example.net Thu Jan  1 00:00:00 2026\n" + quoted + b"\n\n")
    return file
