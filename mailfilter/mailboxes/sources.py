"""What a path stands for."""

import os
import re
import stat
from collections.abc import Iterator

from mailfilter.mailboxes.files import File
from mailfilter.mailboxes.items import Item, Unreadable

# What mail programs keep beside the mail.
_BOOKKEEPING = re.compile(r"\.|dovecot[.-]|(?:subscriptions|maildirfolder|maildirsize|.*\.msf)$")
_TRASHED = re.compile(r":2,[A-S]*T")


def read(path: str) -> Iterator[Item | Unreadable]:
    """The messages of an mbox, a Maildir, a folder, one file, `-` or an IMAP URL."""
    for found in find(path):
        yield from found.read() if isinstance(found, File) else [found]


def find(path: str) -> Iterator[File | Item | Unreadable]:
    """As `read`, but leaves files to be opened later, perhaps by another process."""
    if path.lower().startswith(("imap://", "imaps://")):
        from mailfilter.mailboxes import imap

        return imap.read(path)
    return iter([File(path, None)]) if path == "-" else _find(path, set(), named=True)


def _find(
    path: str, seen: set[tuple[int, int]], *, named: bool = False, in_maildir: bool = False
) -> Iterator[File | Unreadable]:
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            yield File(path, status.st_size, not in_maildir)
        elif not stat.S_ISDIR(status.st_mode):
            # A pipe that nobody asked for could keep us waiting for ever.
            yield File(path, None) if named else Unreadable(path, "is not a regular file")
        elif (folder := (status.st_dev, status.st_ino)) not in seen:
            seen.add(folder)
            yield from _in_folder(path, seen, in_maildir)
    except OSError as error:
        yield Unreadable(path, error.strerror or str(error))


def _in_folder(
    path: str, seen: set[tuple[int, int]], in_maildir: bool
) -> Iterator[File | Unreadable]:
    names = sorted(os.listdir(path))
    prefix = os.path.join(path, "")
    own = [name for name in ("cur", "new", "tmp") if os.path.isdir(prefix + name)]
    if "cur" in own or len(own) == 2:
        # Its sub-folders are other mailboxes: `--ham Maildir` must not teach .Junk as ham.
        names, in_maildir = [name for name in own if name != "tmp"], True
    for name in names:
        # A client that moves mail to Junk may leave the original behind, marked as deleted.
        if not (_BOOKKEEPING.match(name) or _TRASHED.search(name)):
            yield from _find(prefix + name, seen, in_maildir=in_maildir)
