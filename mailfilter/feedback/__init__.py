"""Training by forwarding: who may report, which message is meant, and what to answer."""

from mailfilter.feedback.answers import Answer
from mailfilter.feedback.desk import Desk

__all__ = ["Answer", "Desk"]
