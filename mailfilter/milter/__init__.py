"""The milter protocol, for Postfix's smtpd_milters and Sendmail."""

from mailfilter.milter.server import Milter, guard

__all__ = ["Milter", "guard"]
