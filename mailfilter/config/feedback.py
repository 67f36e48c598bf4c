"""Settings of training by forwarding."""

from dataclasses import dataclass

from mailfilter.config.schema import DAY, Address, Duration, Endpoint, setting


@dataclass(frozen=True)
class Feedback:
    listen: Endpoint | None = setting(
        "Where reports arrive. Only the site's own users may reach it.",
        Endpoint("127.0.0.1", 10027),
    )
    spam: Address | None = setting("Missed spam is forwarded to this address.", None)
    ham: Address | None = setting("Wrongly flagged mail is forwarded to this address.", None)


@dataclass(frozen=True)
class Journal:
    enabled: bool = setting("Keep the text of recent mail, so that it can be reported.", True)
    keep: Duration = setting("How long.", 14 * DAY, low=1)
