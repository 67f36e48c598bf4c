"""Settings of the spamd and milter listeners."""

from dataclasses import dataclass

from mailfilter.config.schema import Endpoint, setting


@dataclass(frozen=True)
class Spamd:
    listen: Endpoint | None = setting("Where to answer SpamAssassin's spamd protocol.", None)


@dataclass(frozen=True)
class Milter:
    listen: Endpoint | None = setting("Where to answer the milter protocol.", None)
