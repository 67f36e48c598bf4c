import os
import signal
import subprocess
import sys

import psutil
import pytest

from mailfilter.errors import MailfilterError
from mailfilter.mailboxes import Unreadable, read
from mailfilter.mailboxes.parallel import Mark, map_messages
from tests.support.machine import eventually

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    for number in range(700):
        (folder / f"{number:03}").write_bytes(b"Subject: %d\n\n" % number if number != 600 else b"")
    entry = b"From a Sat Jan  2 10:00:00 2027\nSubject: %d\n\n" + b"x" * 500 + b"\n"
    (folder / "mbox").write_bytes(b"".join(entry % number for number in range(1000)))
    return str(folder)


def test_results_come_in_order_from_several_processes(folder):
    results = list(map_messages(lambda mail: [(raw, os.getpid()) for raw in mail], [folder]))
    plain = [each if isinstance(each, Unreadable) else (each[0], each[1][0]) for each in results]
    assert plain == list(read(folder))
    assert len({each[1][1] for each in results[-1000:]}) > 1


def test_a_mark_comes_out_between_the_messages_of_its_neighbours(folder):
    paths = [Mark("first"), f"{folder}/mbox", Mark("empty"), Mark("second"), f"{folder}/mbox"]
    results = list(map_messages(lambda mail: mail, paths))
    marks = {each.name: place for place, each in enumerate(results) if isinstance(each, Mark)}
    assert (marks, len(results)) == ({"first": 0, "empty": 1001, "second": 1002}, 2003)


def test_a_few_messages_need_no_other_process(folder):
    results = map_messages(lambda mail: [os.getpid()] * 2, [f"{folder}/001", f"{folder}/002"])
    assert {pid for _, pid in results} == {os.getpid()}


@pytest.mark.parametrize(
    ("fault", "error"), [(lambda: 1 / 0, ZeroDivisionError), (lambda: os._exit(9), MailfilterError)]
)
def test_a_fault_in_a_worker_is_raised_and_ends_the_others(folder, fault, error):
    before = psutil.Process().children()
    with pytest.raises(error):
        list(map_messages(lambda mail: fault() if b"Subject: 200\n\n" in mail else mail, [folder]))
    assert psutil.Process().children() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_a_stopped_command(folder, stop):
    script = """if True:
        import sys, time
        from mailfilter.mailboxes.parallel import map_messages
        try:
            list(map_messages(lambda mail: time.sleep(0.05) or mail * 2, sys.argv[1:] * 100))
        except KeyboardInterrupt:
            pass"""
    command = [sys.executable, "-c", script, folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        eventually(lambda: len(psutil.Process(process.pid).children()) > 1)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        # The pipe ends only when every process that inherited it has.
        assert process.communicate(timeout=30)[1] == b""
