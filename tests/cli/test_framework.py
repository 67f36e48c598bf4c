import os
import pty
import signal
import subprocess
import sys
import termios
import time
from argparse import ArgumentTypeError
from datetime import datetime

import pytest

from mailfilter.cli import common
from tests.support import mail
from tests.support.site import MAILFILTER


def imported(*command):
    """The top-level packages that a command loads."""
    done = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True)
    assert done.returncode == 0, done.stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.decode().splitlines()}


def test_help_imports_nothing_heavy():
    loaded = imported("-m", "mailfilter", "--help")
    assert "argparse" in loaded
    assert not loaded & {"numpy", "sqlalchemy", "asyncio", "yaml", "tqdm"}


def test_classifying_one_message_needs_no_sql_and_no_pool(trained):
    loaded = imported(*trained.command("classify", trained.save("one", mail.ham())))
    assert "numpy" in loaded
    assert not loaded & {"sqlalchemy", "sqlite3", "asyncio", "multiprocessing", "tqdm"}


def test_the_config_may_be_named_after_the_command_or_in_the_environment(trained):
    after = subprocess.check_output([MAILFILTER, "stats", "--config", trained.config])
    environment = os.environ | {"MAILFILTER_CONFIG": str(trained.config)}
    assert subprocess.check_output([MAILFILTER, "stats"], env=environment) == after
    assert b"40" in after


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["clasify"], 2, "did you mean 'classify'?"),
        (["train"], 2, "give --spam PATH"),
        (["train", "--spam", "a", "--ham", "a"], 2, "both spam and ham"),
        (["train", "--spam", "-", "--ham", "-"], 1, "only once"),
        (["stats", "--config", "absent.yaml"], 1, "absent.yaml: cannot read the config"),
        (["stats", "--config", "."], 1, "Is a directory"),
        (["restore", "absent"], 1, "absent: No such file"),
    ],
)
def test_a_users_mistake_gets_advice_and_no_traceback(site, arguments, status, advice):
    done = site.run(*arguments, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert advice in done.stderr
    assert "Traceback" not in done.stderr


def test_a_closed_pipe_ends_a_command_quietly(trained):
    reading, writing = os.pipe()
    os.close(reading)
    command = trained.command("classify", trained.save("one", mail.ham()))
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_full_disk_under_the_output_is_an_error(trained):
    with open("/dev/full", "w") as full:
        done = subprocess.run(trained.command("stats"), stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"mailfilter: No space left on device\n")


def test_ctrl_c_ends_a_command_quietly(trained):
    fifo = trained.home / "fifo"
    os.mkfifo(fifo)
    process = subprocess.Popen(trained.command("train", "--spam", fifo), stderr=subprocess.PIPE)
    with fifo.open("wb"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_progress_shows_on_a_terminal_only(site):
    arguments = ("train", "--spam", site.save("spam", *map(mail.spam, range(5))))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(site.command(*arguments), stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    os.close(terminal)
    with open(screen, "rb", 0) as shown:
        assert b"Reading" in shown.read(4096)
    assert site.run(*arguments).stderr == ""


def test_a_table_lines_up_wide_letters_and_disarms_escapes(capsys):
    common.table(("subject", "score"), [("免费", 12.345), ("a\x1b[2J\u202e", -1.0)])
    assert capsys.readouterr().out.splitlines() == [
        "subject         score",
        "免费            12.35",
        r"a\x1b[2J\u202e  -1.00",
    ]


def test_a_moment_is_a_date_a_time_or_an_age():
    assert common.moment("2027-01-31") == datetime(2027, 1, 31).timestamp()
    assert common.moment("1970-01-01T01:00Z") == 3600
    assert common.moment("2d") == pytest.approx(time.time() - 2 * 86400, abs=60)
    with pytest.raises(ArgumentTypeError, match="2027-01-31"):
        common.moment("01/02/2027")
