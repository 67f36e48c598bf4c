"""Press Tab in real shells."""

import os
import pty
import select
import subprocess

import pytest

from tests.support import docs, machine
from tests.support.site import MAILFILTER

SHELLS = {"bash": ["bash", "--norc", "-i"], "zsh": ["zsh", "-f", "-i"]}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_files(shell, tmp_path):
    machine.require(shell)
    recipe = next(b for b in docs.blocks("docs/operations.md", "sh") if f"completion {shell}" in b)
    (tmp_path / "recipe").write_text(recipe)
    (tmp_path / "junk.mbox").touch()
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *SHELLS[shell]],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        cwd=tmp_path,
        env={"PATH": f"{MAILFILTER.parent}:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm"},
    )

    def enter(keys, expected):
        os.write(screen, keys + b"\n")
        shown = b""
        while expected not in shown:
            assert select.select([screen], [], [], 30)[0], shown
            shown += os.read(screen, 4096)

    try:
        enter(b'source ./recipe; mailfilter() { echo "<$*>"; }; echo $((6 * 7))s', b"42s")
        enter(b"mailfilter tra\t--sp\tjun\t", b"<train --spam junk.mbox>")
        enter(b"mailfilter check-c\t--comp\t", b"<check-config --compare>")
        enter(b"mailfilter classify jun\t", b"<classify junk.mbox>")
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
