"""Settings of the metrics and health endpoint."""

from dataclasses import dataclass

from mailfilter.config.schema import Endpoint, setting


@dataclass(frozen=True)
class Metrics:
    listen: Endpoint | None = setting("Where to serve /metrics and /health over HTTP.", None)
