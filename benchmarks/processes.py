"""Starting programs, and what they cost over all their processes."""

import os
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.machine import listening

Command = Sequence[str | Path]
PATIENCE = 120  # seconds for a server to start


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: int = 0  # the most that was seen, as `Server.memory` counts it


class Server(NamedTuple):
    port: int
    pids: tuple[int, ...]

    def cpu(self) -> float:
        """Seconds so far, those of children that have ended included."""
        return total(self.pids, lambda process: sum(process.cpu_times()[:4]))

    def memory(self) -> float:
        """Bytes now, with each shared page split among its users."""
        return total(self.pids, lambda process: process.memory_full_info().pss)

    def peak(self) -> float:
        """The sum of each process's most resident bytes, so shared pages count many times."""

        def high_water(process: psutil.Process) -> int:
            status = Path(f"/proc/{process.pid}/status").read_text()
            return 1024 * int((status.partition("VmHWM:")[2] or "0").split()[0])

        return total(self.pids, high_water)


def total(pids: Sequence[int], measure: Callable[[psutil.Process], float]) -> float:
    found = 0.0
    for root in map(psutil.Process, pids):
        for process in root, *root.children(recursive=True):
            with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
                found += measure(process)
    return found


@contextmanager
def serving(command: Command, log: Path, *ports: int, sign: str = "") -> Iterator[Server]:
    """Run a server, from when its ports are open and its log has the sign."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (sign in log.read_text(errors="replace") and all(map(listening, ports))):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.01)
        yield Server(ports[0], (process.pid,))
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def timed(
    command: Command, *, stdin: Path | None = None, ok: Sequence[int] = (0,), watch: bool = False
) -> Cost:
    """Run a command to its end. With `watch`, sample its memory, which blurs the wall time."""

    def children() -> float:
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    # Standard error is no terminal, so that no progress bar is drawn.
    with open(stdin or os.devnull, "rb") as source, tempfile.TemporaryFile() as errors:
        started, before, memory = time.perf_counter(), children(), 0.0
        process = subprocess.Popen(command, stdin=source, stdout=subprocess.DEVNULL, stderr=errors)
        while watch and process.poll() is None:
            memory = max(memory, Server(0, (process.pid,)).memory())
            time.sleep(0.2)
        if process.wait() not in ok:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read().decode(errors='replace')}")
    return Cost(time.perf_counter() - started, children() - before, int(memory))
