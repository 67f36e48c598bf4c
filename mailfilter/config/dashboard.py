"""Settings of the dashboard."""

from dataclasses import dataclass

from mailfilter.config.schema import Endpoint, setting


@dataclass(frozen=True)
class Dashboard:
    listen: Endpoint | None = setting("Where to serve the dashboard.", None)
