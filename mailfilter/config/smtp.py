"""Settings of the SMTP and LMTP proxy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mailfilter.config.schema import MB, Size, setting


@dataclass(frozen=True)
class Relay:
    client_address: Literal["xclient", "proxy"] | None = setting(
        "How the next hop learns the real client. A public listener needs it.", None
    )
    domains: tuple[str, ...] = setting("Accept recipients in these domains only.", ())


@dataclass(frozen=True)
class Tls:
    certificate: Path | None = setting("PEM certificate chain; turns STARTTLS on.", None)
    key: Path | None = setting("PEM private key.", None)


@dataclass(frozen=True)
class Limits:
    message_size: Size = setting("The largest message accepted.", 50 * MB, low=1024)
