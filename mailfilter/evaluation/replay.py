"""The online protocol: each message is scored, and only then may the filter learn from it."""

import random
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from mailfilter.verdict import Label, Verdict

M = TypeVar("M")
M_contra = TypeVar("M_contra", contravariant=True)
OTHER: dict[Label, Label] = {"ham": "spam", "spam": "ham"}


class Labelled(NamedTuple, Generic[M]):
    source: str
    label: Label
    message: M


class Judgement(NamedTuple):
    score: float
    verdict: Verdict
    probability: float | None = None  # None if the filter stated none


class Trial(NamedTuple):
    """What the filter made of a message before it could know the label."""

    source: str
    label: Label
    score: float
    verdict: Verdict
    probability: float | None = None


@dataclass(frozen=True)
class Habits:
    """How the simulated users teach. Delays are counted in messages."""

    feedback: Literal["all", "mistakes"] = "all"
    bootstrap: int = 0  # messages that are all taught, at once
    unreported: float = 0.0  # the share of mistakes that nobody reports
    delay: int = 0  # until a report arrives
    flip: float = 0.0  # the share of messages that users take for the wrong class
    presume_after: int = 200  # until delivered mail counts as unreported
    seed: int = 0


class Pupil(Protocol[M_contra]):
    """A filter under test. `clock` is the number of messages so far."""

    def judge(self, message: M_contra) -> Judgement: ...

    def learn(self, message: M_contra, label: Label, clock: int) -> None: ...

    def presume(self, message: M_contra, clock: int) -> None:
        """Hear that a message was delivered and that nobody has reported it."""


def mistaken(label: Label, verdict: Verdict) -> bool:
    """Unsure mail is delivered, so it is a mistake only for spam."""
    return (label == "spam") != (verdict == "spam")


def replay(pupil: Pupil[M], mail: Iterable[Labelled[M]], habits: Habits) -> Iterator[Trial]:
    chance = random.Random(f"habits {habits.seed}").random
    reports: deque[tuple[int, M, Label]] = deque()
    delivered: deque[tuple[int, M]] = deque()
    for clock, (source, label, message) in enumerate(mail, 1):
        judgement = pupil.judge(message)
        yield Trial(source, label, *judgement)

        # Drawn for every message, so that all filters meet the same users.
        confused, idle = chance() < habits.flip, chance() < habits.unreported
        belief = OTHER[label] if confused else label
        if clock <= habits.bootstrap:
            pupil.learn(message, belief, clock)
            continue
        reported = not idle if mistaken(belief, judgement.verdict) else habits.feedback == "all"
        if reported:
            reports.append((clock + habits.delay, message, belief))
        if judgement.verdict != "spam" and not (reported and habits.delay <= habits.presume_after):
            delivered.append((clock + habits.presume_after, message))

        if reports and reports[0][0] == clock:
            pupil.learn(*reports.popleft()[1:], clock)
        if delivered and delivered[0][0] == clock:
            pupil.presume(delivered.popleft()[1], clock)
