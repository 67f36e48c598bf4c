"""Servers at full load: what a message costs over all of their processes."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.markdown import table
from benchmarks.peers.rspamd import MILTER
from benchmarks.processes import Server
from benchmarks.speed import clients
from benchmarks.speed.clients import Client, Milter, Smtp
from benchmarks.speed.lab import Lab, user
from benchmarks.speed.load import CONNECTIONS, Load
from benchmarks.speed.samples import Writer
from tests.support.machine import free_port

SETTLE = 0.4  # seconds, for work that a server puts off, such as writing its journal
ROUNDS = 8


class Run(NamedTuple):
    cpu: float  # seconds a message
    rate: float
    latencies: list[float]
    memory: float
    peak: float


def measure(
    lab: Lab,
    *trials: tuple[Server, Load],
    rounds: int = ROUNDS,
    may_be_silent: Server | None = None,
) -> list[Run]:
    """The servers take turns, since a shared machine changes its pace from second to second."""
    for server, load in trials:
        replace(load, count=max(load.count // 20, load.connections)).run(server.port)  # warm up
    time.sleep(SETTLE)
    turns = [
        [_turn(lab, server, load.share(number, rounds)) for server, load in trials]
        for number in range(rounds)
    ]
    runs = []
    for (server, _), own in zip(trials, zip(*turns, strict=True), strict=True):
        loads, cpus, walls, memories = zip(*own, strict=True)
        count, scored = sum(load.count for load in loads), sum(load.scored for load in loads)
        if server != may_be_silent and scored < count / 2:  # rspamd is silent when it is unsure
            raise RuntimeError(f"only {scored} of {count} messages were scored")
        cpu = max(sum(cpus), 0.01)  # the kernel counts in hundredths
        latencies = [seconds for load in loads for seconds in load.latencies]
        runs.append(Run(cpu / count, count / sum(walls), latencies, max(memories), server.peak()))
    return runs


def _turn(lab: Lab, server: Server, load: Load) -> tuple[Load, float, float, float]:
    cpu, relayed, started = server.cpu(), lab.sink.scored.value, time.perf_counter()
    load.run(server.port)
    wall, memory = time.perf_counter() - started, server.memory()
    time.sleep(SETTLE)
    load.scored += lab.sink.scored.value - relayed
    return load, server.cpu() - cpu, wall, memory


def compare(title: str, ours: dict[str, Run], peers: dict[str, Run]) -> None:
    def row(name: str, run: Run) -> list[str]:
        median, p99 = 1000 * np.percentile(run.latencies, [50, 99])
        cells = [name, f"{1e6 * run.cpu:,.0f} µs", f"{run.rate:,.0f}"]
        cells += [
            f"{median:.1f} / {p99:.1f} ms",
            f"{run.memory / 1e6:.0f} / {run.peak / 1e6:.0f} MB",
        ]
        ratios = (f"{p.cpu / run.cpu:.1f} / {run.rate / p.rate:.1f}" for p in peers.values())
        return cells + [ratio if name in ours else "" for ratio in ratios]

    headings = ["Server", "CPU a message", "Messages a second", "p50 / p99", "PSS / peak RSS"]
    headings += [f"Times better than {peer.split(',')[0]}: CPU / wall" for peer in peers]
    table(title, headings, (row(*entry) for entry in (ours | peers).items()))


def smtp_load(lab: Lab, count: int, reconnect: bool = False) -> Load:
    return Load(Smtp, [clients.smtp(raw) for raw in lab.mail], lab.many(count), reconnect)


def smtp(lab: Lab) -> None:
    scans = Load(Client, list(map(clients.rspamd, lab.mail)), lab.many(4000), reconnect=True)
    with (
        lab.trained.serving() as daemon,
        lab.rspamd() as rspamd,
        lab.spamassassin.spampd(CONNECTIONS, lab.sink.port) as spampd,
    ):
        kept, new, scanning, proxying = measure(
            lab,
            (daemon, smtp_load(lab, 12_000)),
            (daemon, smtp_load(lab, 8000, reconnect=True)),
            (rspamd, scans),
            (spampd, smtp_load(lab, 800)),
        )
    compare(
        "SMTP in to SMTP out",
        {"mailfilter": kept, "mailfilter, a connection a message": new},
        {"rspamd, the scan alone over HTTP": scanning, "spampd": proxying},
    )


def spamd(lab: Lab) -> None:
    load = Load(Client, list(map(clients.spamd, lab.mail)), lab.many(6000), reconnect=True)
    port = free_port()
    with (
        lab.trained.serving(spamd={"listen": f"127.0.0.1:{port}"}) as daemon,
        lab.spamassassin.spamd(CONNECTIONS) as server,
    ):
        few = replace(load, count=lab.many(500))
        ours, theirs = measure(lab, (daemon._replace(port=port), load), (server, few))
    compare("The spamd protocol", {"mailfilter": ours}, {"SpamAssassin": theirs})


def milter(lab: Lab) -> None:
    load = Load(Milter, list(map(clients.milter, lab.mail)), lab.many(3000), reconnect=True)
    port = free_port()
    with (
        lab.trained.serving(milter={"listen": f"127.0.0.1:{port}"}) as daemon,
        lab.rspamd(MILTER) as server,
    ):
        more = replace(load, count=2 * load.count)
        ours, theirs = measure(lab, (daemon._replace(port=port), more), (server, load))
    compare("The milter protocol, a connection a message", {"mailfilter": ours}, {"rspamd": theirs})


def workers(lab: Lab) -> None:
    site, load = lab.site("two-workers"), smtp_load(lab, 8000)
    site.train(lab.lessons)
    with site.serving(workers=2) as pair, lab.trained.serving() as single:
        two, one = measure(lab, (pair, load), (single, load))
    title = "Workers, on the same cores as the load and the next hop"
    compare(title, {"two workers": two}, {"one worker": one})


def shapes(lab: Lab) -> None:
    writer = Writer(lab.corpus)
    kinds = [  # with their size in kB, and how many are sent
        ("Note", writer.note, 1, 4000),
        ("Plain text", writer.note, 100, 300),
        ("Plain text", writer.note, 1000, 80),
        ("Chinese text", writer.chinese, 3, 2000),
        ("Chinese text", writer.chinese, 30, 400),
        ("HTML newsletter", writer.newsletter, 100, 300),
        ("HTML newsletter", writer.newsletter, 1000, 80),
        ("Attachment", writer.attachment, 1000, 160),
        ("Attachment", writer.attachment, 10_000, 24),
    ]

    def row(name: str, count: int, mail: list[bytes], recipients: int = 1) -> list[str]:
        to = list(map(user, range(recipients)))
        load = Load(Smtp, [clients.smtp(raw, to=to) for raw in mail], lab.many(count))
        scans = list(map(clients.rspamd, mail))
        scan = Load(Client, scans, max(load.count // 10, 16), reconnect=True)
        with lab.trained.serving() as daemon:
            # rspamd is often silent on made-up mail.
            ours, theirs = measure(lab, (daemon, load), (peer, scan), rounds=2, may_be_silent=peer)
        costs = [f"{1000 * run.cpu:.2f} ms" for run in (ours, theirs)]
        return [name, *costs, f"{theirs.cpu / ours.cpu:.1f}", f"{ours.peak / 1e6:.0f} MB"]

    def rows() -> Iterator[list[str]]:
        for name, write, size, count in kinds:
            yield row(f"{name}, {size:,} kB", count, [write(1000 * size) for _ in range(8)])
        for recipients in 10, 100:
            yield row(f"{recipients} recipients", 20_000 // recipients, lab.mail, recipients)

    with lab.rspamd() as peer:
        headings = ["Mail", "CPU a message", "rspamd's scan", "Times less", "Our peak RSS"]
        table("Other shapes of mail, SMTP in to SMTP out", headings, rows())
