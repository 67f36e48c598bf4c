"""rspamd with Redis: the stock Bayes classifier, and no other rule."""

import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpora import Corpus
from benchmarks.processes import Server, serving
from tests.support.machine import free_port

FILES = {
    "rspamd.conf": """
        options {
            .include "$CONFDIR/options.inc"
            .include(priority=1) "$LOCAL_CONFDIR/options.conf"
        }
        logging { type = console; level = error; }
        .include "$CONFDIR/statistic.conf"
        group "statistics" { .include "$CONFDIR/scores.d/statistics_group.conf" }
        actions { add_header = 4; }
        modules { path = "$PLUGINSDIR/milter_headers.lua"; }
        milter_headers { use = ["x-spamd-result"]; skip_local = false; }
        worker "controller" { bind_socket = "127.0.0.1:%(learn)d"; secure_ip = "127.0.0.1"; }
        worker "%(worker)s" { bind_socket = "127.0.0.1:%(port)d"; count = 2; %(options)s }
    """,
    "options.conf": """
        filters = "";
        tempdir = "$DBDIR";
        task_timeout = 60s;
        dns { nameserver = "127.0.0.1"; }
    """,
    "override.d/classifier-bayes.conf": """
        servers = "127.0.0.1:%(redis)d";
        timeout = 30s;
        min_learns = 1;
        learn_condition = "return function() return true end";
    """,
}


class Worker(NamedTuple):
    name: str
    options: str = ""


HTTP = Worker("normal")
MILTER = Worker("rspamd_proxy", 'milter = yes; upstream "self" { default = yes; self_scan = yes; }')


@contextmanager
def rspamd(home: Path, lessons: Corpus, worker: Worker) -> Iterator[Server]:
    """It is taught once; later runs in the same folder find Redis's dump."""
    ports = {name: free_port() for name in ("redis", "learn", "port")}
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(
            text % (ports | {"worker": worker.name, "options": worker.options})
        )
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(ports["redis"])]
    redis += ["--dir", str(home), "--save", "86400", "1"]  # in effect, only on stopping
    scanner = ["rspamd", "--no-fork", "--insecure", f"--config={home}/rspamd.conf"]
    scanner += [f"--var={name}={home}" for name in ("LOCAL_CONFDIR", "DBDIR", "RUNDIR", "LOGDIR")]
    taught = (home / "dump.rdb").exists()
    with (
        serving(redis, home / "redis.log", ports["redis"], sign="Ready to accept") as store,
        serving(scanner, home / "rspamd.log", ports["port"], ports["learn"]) as server,
    ):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _, label, raw in [] if taught else lessons:
            with suppress(urllib.error.HTTPError):  # it refuses short and repeated messages
                direct.open(f"http://127.0.0.1:{ports['learn']}/learn{label}", raw).close()
        yield Server(server.port, server.pids + store.pids)
