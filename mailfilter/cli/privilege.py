"""Root works on the state as the state's owner, and on its own files as root.

So every file made there suits the daemon, and a link planted there by the daemon's user leads
only where that user could go anyway. Only the effective ids change, so root can be taken back.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any, TypeVar

from mailfilter.errors import ConfigError

T = TypeVar("T")


def owner(state_dir: Path) -> tuple[int, int]:
    """The user and group of the directory or, before it exists, of the nearest one above."""
    place = next(folder for folder in (state_dir, *state_dir.parents) if os.path.lexists(folder))
    found = place.lstat()
    if found.st_uid == 0 and place.exists():  # only root's own links are believed
        found = place.stat()
    return found.st_uid, found.st_gid


def act_as_owner(state_dir: Path) -> None:
    if os.geteuid() != 0:
        return
    user, group = owner(state_dir)
    if user != 0:
        import pwd

        try:
            account = pwd.getpwuid(user)
            group = account.pw_gid
            os.initgroups(account.pw_name, group)
        except KeyError:
            os.setgroups([])
        os.setegid(group)
        os.seteuid(user)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _ImportAsCaller())
        try:
            state_dir.exists()
        except PermissionError:
            raise ConfigError(
                f"state_dir: {state_dir} belongs to uid {user}, who cannot enter a folder above "
                "it; move it to where the daemon's user can reach it"
            ) from None


class _ImportAsCaller:
    """Root's Python may be installed where the owner cannot read, as under /root."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        with as_caller():
            spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader | ExtensionFileLoader):
            for step in ("create_module", "exec_module"):
                setattr(spec.loader, step, as_caller()(getattr(spec.loader, step)))
        return spec


@contextmanager
def as_caller() -> Iterator[None]:
    """For the files that the caller named. It holds for all threads: leave the state alone."""
    if not _has_switched():
        yield
        return
    user, group = os.geteuid(), os.getegid()
    os.seteuid(0)
    os.setegid(os.getgid())
    try:
        yield
    finally:
        os.setegid(group)
        os.seteuid(user)


def read_as_caller(items: Iterable[T]) -> Iterator[T]:
    """Produce each item as the caller, and hand it over as the owner."""
    iterator = iter(items)
    if not _has_switched():
        yield from iterator
        return
    while True:
        with as_caller():
            try:
                item = next(iterator)
            except StopIteration:
                return
        yield item


def _has_switched() -> bool:
    return os.getuid() == 0 != os.geteuid()
