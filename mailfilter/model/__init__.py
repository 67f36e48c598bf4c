"""The model in memory and its snapshot on disk, both derived from the ledger. No SQL."""
