"""What front ends tell the filter about a message, and what they get back."""

from typing import Literal, NamedTuple

from mailfilter.message import Extract

Label = Literal["ham", "spam"]
Verdict = Literal["ham", "unsure", "spam"]


class Envelope(NamedTuple):
    client: str = ""  # the real client's IP address, where it is known
    sender: str = ""  # without angle brackets; empty for the null sender
    recipients: tuple[str, ...] = ()


Arrival = tuple[bytes, Envelope]


class Decision(NamedTuple):
    """What policy makes of a score."""

    verdict: Verdict
    required: float  # the spam threshold that applied
    reject: bool = False
    reason: str = ""  # our own words, when something other than the score decided


class Result(NamedTuple):
    id: str  # 16 hex digits, new for each check
    verdict: Verdict
    score: float  # points
    probability: float
    required: float
    reject: bool
    reason: str
    scored: bool  # false if the model is untrained or the message unreadable
    extract: Extract | None
    identity: int = 0  # of the extract

    def shown(self) -> tuple[float, float]:
        """The score and the threshold, to one decimal.

        Exim and Dovecot compare the two themselves, so neither rounding nor policy may set them
        against the verdict.
        """
        score, required = round(self.score, 1), round(self.required, 1)
        if self.verdict == "spam":
            return max(score, required), required
        return min(score, required - 0.1), required
