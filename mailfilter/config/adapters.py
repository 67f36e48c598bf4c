"""Settings of the spamd and milter listeners."""

from mailfilter.config.schema import Duration, Endpoint, Network, Section, setting


class Spamd(Section):
    listen: Endpoint | None = setting("Where to answer SpamAssassin's spamd protocol.", None)
    allow: tuple[Network, ...] = setting(
        "Other hosts that may connect. Listening beyond loopback needs it.", ()
    )
    allow_tell: bool = setting(
        "Let everyone who may connect teach the filter, as `spamc -L` does.", False
    )


class Milter(Section):
    listen: Endpoint | None = setting("Where to answer the milter protocol.", None)
    allow: tuple[Network, ...] = setting(
        "Other hosts that may connect. Listening beyond loopback needs it.", ()
    )
    idle_timeout: Duration = setting(
        "How long the MTA may be silent, as it is while its own client sends a message.",
        7200.0,
        low=0.1,
    )
