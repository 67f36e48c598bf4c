"""Messages out of files, folders, mboxes and IMAP, in constant memory."""

from mailfilter.mailboxes.items import Item, Unreadable
from mailfilter.mailboxes.sources import read

__all__ = ["Item", "Unreadable", "read"]
