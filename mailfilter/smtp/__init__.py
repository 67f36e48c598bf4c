"""The SMTP and LMTP front ends: the proxy, and the listener for reports."""

from mailfilter.smtp.client import NextHopError
from mailfilter.smtp.errands import probe, send
from mailfilter.smtp.guards import guard, guard_feedback
from mailfilter.smtp.proxy import Proxy
from mailfilter.smtp.reports import FeedbackServer

__all__ = ["FeedbackServer", "NextHopError", "Proxy", "guard", "guard_feedback", "probe", "send"]
