"""The filter for other Python programs: messages are bytes, and the model is the daemon's."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Self, get_args

from mailfilter.bayes.clue import Clue
from mailfilter.config import load
from mailfilter.filter import Filter
from mailfilter.message import identity
from mailfilter.model.records import Change
from mailfilter.verdict import Label, Result

_WHO = "api"


class Classifier:
    def __init__(self, config: str | PathLike[str] | None) -> None:
        self._filter = Filter(load(None if config is None else Path(config)))

    def check(self, message: bytes) -> Result:
        return self._filter.check(_checked(message))

    def explain(self, message: bytes) -> list[Clue]:
        return self._filter.explain(self._filter.extract(_checked(message)))

    def learn(self, message: bytes, label: Label) -> Change:
        if label not in get_args(Label):
            raise ValueError(f'label must be "spam" or "ham", not {label!r}')
        (change,) = self._filter.train(self._filter.prepare([_checked(message)], label, _WHO))
        return change

    def train(self, *, spam: Iterable[bytes] = (), ham: Iterable[bytes] = ()) -> Counter[Change]:
        mail: dict[Label, Iterable[bytes]] = {"spam": spam, "ham": ham}
        return self._filter.train(
            lesson
            for label, messages in mail.items()
            for lesson in self._filter.prepare(map(_checked, messages), label, _WHO)
        )

    def forget(self, message: bytes) -> bool:
        return bool(self._filter.forget([identity(self._filter.extract(_checked(message)))]))

    def refresh(self) -> None:
        """Take up what other processes have learned."""
        self._filter.refresh()

    def close(self) -> None:
        self._filter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked(message: bytes) -> bytes:
    if not isinstance(message, bytes):
        raise TypeError(f"a message is bytes, as read from its file, not {type(message).__name__}")
    return message
