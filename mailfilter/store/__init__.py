"""SQL: lessons, the ledger derived from them, and the journal of recent mail."""

from mailfilter.store.store import Store

__all__ = ["Store"]
