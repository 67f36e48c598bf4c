"""An installation of mailfilter with default settings, driven through the real command."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from benchmarks.corpora import write_mbox
from benchmarks.processes import Cost, Server, serving, timed
from mailfilter.evaluation.replay import Labelled
from tests.support.machine import free_port

MAILFILTER = Path(sys.executable).with_name("mailfilter")


class Site:
    def __init__(self, home: Path, next_hop: int) -> None:
        home.mkdir(exist_ok=True)
        self.home, self.config, self.state = home, home / "mailfilter.yaml", home / "state"
        self.port, self.feedback_port = free_port(), free_port()
        self._keys = {
            "listen": f"127.0.0.1:{self.port}",
            "next_hop": f"127.0.0.1:{next_hop}",
            "state_dir": str(self.state),
            "feedback": {
                "listen": f"127.0.0.1:{self.feedback_port}",
                "spam": "spam@example.org",
                "ham": "ham@example.org",
            },
        }
        self.config.write_text(yaml.safe_dump(self._keys))

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [MAILFILTER, "--config", self.config, *arguments]

    def run(self, *arguments: str | Path) -> Cost:
        return timed(self.command(*arguments))

    def train(self, lessons: Iterable[Labelled[bytes]]) -> None:
        mail = list(lessons)
        spam, ham = (
            write_mbox(self.home / label, (raw for _, kind, raw in mail if kind == label))
            for label in ("spam", "ham")
        )
        self.run("train", "--spam", spam, "--ham", ham)
        spam.unlink()
        ham.unlink()

    @contextmanager
    def serving(self, **keys: object) -> Iterator[Server]:
        """Run the daemon, with these keys added to its config."""
        self.config.write_text(yaml.safe_dump(self._keys | keys))
        try:
            with serving(
                self.command("serve"), self.home / "log", self.port, sign="ready"
            ) as daemon:
                yield daemon
        finally:
            self.config.write_text(yaml.safe_dump(self._keys))
