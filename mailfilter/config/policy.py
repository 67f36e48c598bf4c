"""Settings that turn a score into a verdict."""

from dataclasses import dataclass

from mailfilter.config.schema import setting


@dataclass(frozen=True)
class Thresholds:
    unsure: float = setting("From this score up, mail is marked Unsure.", 2.0)
    spam: float = setting("From this score up, mail is marked as spam.", 5.0)
    reject: float | None = setting("From this score up, mail is refused during SMTP.", None)


@dataclass(frozen=True)
class Policy:
    subject_tag: str | None = setting("Put before the subject of spam. It breaks DKIM.", None)
