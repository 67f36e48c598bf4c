"""bogofilter and CRM114, as pupils for the evaluation's replay."""

import re
import subprocess
from pathlib import Path

from mailfilter.evaluation.replay import Judgement
from mailfilter.verdict import Label, Verdict


class Bogofilter:
    """Its built-in defaults. Transactions are off: they would only add a sync to each lesson."""

    name = "bogofilter"

    def __init__(self, home: Path) -> None:
        self.command = ["bogofilter", "--no-config-file", "--db-transaction=no", "-d", str(home)]
        self.learn(b"", "ham", 0)  # it cannot score without a word list

    def judge(self, message: bytes) -> Judgement:
        done = subprocess.run([*self.command, "-TT"], input=message, capture_output=True)
        if done.returncode not in (0, 1, 2):
            raise RuntimeError(f"bogofilter: {done.stderr!r}")
        verdicts: list[Verdict] = ["spam", "ham", "unsure"]
        return Judgement(float(done.stdout), verdicts[done.returncode], float(done.stdout))

    def learn(self, message: bytes, label: Label, clock: int) -> None:
        flag = {"spam": "--register-spam", "ham": "--register-ham"}[label]
        subprocess.run([*self.command, flag], input=message, check=True)

    def presume(self, message: bytes, clock: int) -> None:
        """It has no notion of unreported mail."""


class Crm114:
    """As its own mailfilter.cf sets it up: it skips a lesson that it knows by a thick margin."""

    name = "CRM114"
    CLASSIFIER = "<osb unique microgroom>"
    READS = 16_000  # bytes of a message
    THICK = 5.0  # in pR, the decimal log of the odds

    def __init__(self, home: Path) -> None:
        self._home = home
        self._latest: tuple[bytes, Judgement] | None = None
        for label in "spam", "ham":
            self._store(b"", label)

    def judge(self, message: bytes) -> Judgement:
        if not self._latest or self._latest[0] is not message:
            classify = f"classify {self.CLASSIFIER} (spam.css | ham.css) (:out:)"
            report = self._run(f"isolate (:out:); {{ {classify} }}; output /:*:out:/", message)
            score = float(re.findall(rb"pR:\s*(\S+)", report)[0])
            sure: Verdict = "spam" if score > 0 else "ham"
            verdict = sure if abs(score) >= self.THICK else "unsure"
            self._latest = message, Judgement(score, verdict, 1 / (1 + 10 ** min(-score, 300)))
        return self._latest[1]

    def learn(self, message: bytes, label: Label, clock: int) -> None:
        if self.judge(message).verdict != label:
            self._store(message, label)

    def presume(self, message: bytes, clock: int) -> None:
        """It has no notion of unreported mail."""

    def _store(self, message: bytes, label: str) -> None:
        self._run(f"learn {self.CLASSIFIER} ({label}.css)", message)
        self._latest = None

    def _run(self, script: str, message: bytes) -> bytes:
        command = ["crm", "-w", str(2**18), f"-{{ {script} }}"]  # a small window starts faster
        return subprocess.check_output(command, input=message[: self.READS], cwd=self._home)
