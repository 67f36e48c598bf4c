import os
import subprocess

import pytest

from tests.support import docs, machine, mail
from tests.support.dialog import unstamped
from tests.support.site import MAILFILTER, Site

FROM = b"From sender@example.net Sat Jan  2 10:00:00 2027\n"
SPAM, HAM = (message.replace(b"\r\n", b"\n") for message in (mail.spam(), mail.ham()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("pipe"))
    site.train()
    return site


def test_the_verdict_goes_below_the_from_line_and_nothing_else_changes(trained):
    message = mail.spam() + b"\xff\0\r\nFrom here"
    stamped = trained.run("filter", input=FROM + b"X-Spam: No\r\n" + message, text=False).stdout
    assert stamped.startswith(FROM + b"X-Spam: Yes\r\n")
    assert unstamped(stamped.removeprefix(FROM)) == message


def test_an_untrained_filter_is_unsure(site):
    assert site.run("filter", input=HAM, text=False).stdout.startswith(b"X-Spam: Unsure\n")


@pytest.mark.parametrize("fault", ["config", "state"])
def test_on_a_fault_the_message_comes_out_unchanged_with_exit_code_75(site, fault):
    if fault == "config":
        site.configure(tresholds=1)
    else:
        site.state.mkdir()
        (site.state / "mailfilter.db").write_bytes(b"not a database" * 100)
    done = site.run("filter", input=SPAM, text=False, check=False)
    assert (done.returncode, done.stdout) == (75, SPAM)
    assert done.stderr.startswith(b"mailfilter: ")


@pytest.mark.parametrize("mistake", ["--bogus", "message.eml", "--config"])
def test_a_mistake_in_the_arguments_gives_exit_code_75(site, mistake):
    assert site.run("filter", mistake, input=HAM, text=False, check=False).returncode == 75


def test_output_that_cannot_be_written_gives_exit_code_75(trained):
    with open("/dev/full", "wb") as full:
        assert subprocess.run(trained.command("filter"), input=HAM, stdout=full).returncode == 75


def agent(program, config, home):
    """The command that delivers a message by the page's recipe for this program."""
    machine.require(program)
    for folder in "Maildir", "Maildir/.Junk":
        for name in "cur", "new", "tmp":
            (home / folder / name).mkdir(parents=True)
    [recipe] = docs.blocks("docs/pipe.md", program)
    recipe = recipe.replace("mailfilter filter", f"{MAILFILTER} --config {config} filter")
    rules = home / "rules"
    rules.write_text(recipe.replace("$HOME", str(home)))
    rules.chmod(0o600)
    return {"procmail": ["procmail", "-t", "-m", rules], "maildrop": ["maildrop", rules]}[program]


@pytest.mark.parametrize("program", ["procmail", "maildrop"])
def test_the_recipe_files_spam_in_junk(program, trained, tmp_path):
    command = agent(program, trained.config, tmp_path)
    for message, folder in (SPAM, "Maildir/.Junk"), (b"X-Spam-Flag: YES\n" + HAM, "Maildir"):
        subprocess.run(command, input=message, check=True)
        [file] = (tmp_path / folder / "new").iterdir()
        assert message.removeprefix(b"X-Spam-Flag: YES\n") in file.read_bytes()


@pytest.mark.parametrize("program", ["procmail", "maildrop"])
def test_the_recipe_loses_nothing_when_the_filter_fails(program, tmp_path):
    done = subprocess.run(agent(program, tmp_path / "missing.yaml", tmp_path), input=HAM)
    delivered = [HAM in file.read_bytes() for file in tmp_path.glob("Maildir/new/*")]
    assert (done.returncode, delivered) == {
        "procmail": (0, [True]),
        "maildrop": (os.EX_TEMPFAIL, []),
    }[program]
