import os
import re
from pathlib import Path

import pytest
import yaml

from mailfilter import config
from mailfilter.cli import run
from mailfilter.cli.commands.init import DEPLOYMENTS
from mailfilter.daemon import preflight
from tests.support import docs, mail
from tests.support.machine import ROOT


@pytest.fixture
def init(tmp_path, capsys):
    """Run it in this process, and give what it printed."""
    umask = os.umask(0o077)

    def init(*arguments):
        init.status = run(["init", "--config", str(init.file), *arguments])
        return "".join(capsys.readouterr())

    init.file = tmp_path / "etc" / "mailfilter.yaml"
    yield init
    os.umask(umask)


def test_init_offers_every_deployment_of_the_manual():
    assert set(DEPLOYMENTS) == {page.stem for page in (ROOT / "docs/deployments").glob("*.md")}


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_init_gives_the_config_and_the_mta_lines_of_the_manual(init, name):
    printed = init(name, "--domain", "example.org")
    page = f"docs/deployments/{name}.md"
    languages = set(re.findall(r"^```(\S+)", (ROOT / page).read_text(), re.M)) - {
        "text",
        "yaml",
        "sh",
    }
    assert languages
    for language in languages:
        assert f"\n{docs.blocks(page, language)[0]}" in printed

    documented = yaml.safe_load(docs.blocks(page, "yaml")[0])
    documented.pop("tls", None)  # init cannot know where the certificate is
    assert documented.items() <= yaml.safe_load(init.file.read_text()).items()
    assert config.load(init.file, preflight).feedback.ham == "ham@example.org"


def test_init_routes_reports_as_the_manual_does_for_the_sites_own_domain(init):
    printed = init("--domain", "Mail.Test")
    for language in ("main.cf", "master.cf"):
        assert (
            docs.blocks("docs/feedback.md", language)[0].replace("example.org", "mail.test")
            in printed
        )


@pytest.mark.parametrize(("name", "language"), [("exim", "exim"), ("dovecot", "main.cf")])
def test_init_prints_the_route_for_secret_addresses(init, name, language):
    assert docs.blocks(f"docs/deployments/{name}.md", language)[1] in init(name)


def test_init_prints_the_shipped_sieve_rule(init):
    assert (ROOT / "config/file-spam.sieve").read_text() in init("dovecot")


@pytest.mark.parametrize("name", ["postfix-proxy-filter", "exim"])
def test_init_prints_the_systemd_steps_of_the_install_page(init, name):
    printed = init(name)
    page = (ROOT / "docs/install.md").read_text().replace(" --now", "")
    steps = re.findall(r"^(?:systemctl|systemd-|install ).*", printed.replace(" --now", ""), re.M)
    assert len(steps) > 2
    assert [step for step in steps if step not in page] == []
    assert Path(re.search("^cd (.*)", printed, re.M)[1], "systemd/mailfilter.service").exists()


def test_the_config_is_commented_and_readable_by_the_daemon(init):
    init()
    assert "# From this score up" in init.file.read_text()
    assert (init.file.stat().st_mode & 0o777, init.file.parent.stat().st_mode & 0o777) == (
        0o644,
        0o755,
    )


def test_init_overwrites_nothing(init):
    init("exim")
    before = init.file.read_text()
    assert "overwrites nothing" in init("dovecot")
    assert (init.status, init.file.read_text()) == (1, before)


def test_the_manuals_command_and_the_train_command_that_it_prints_work(site, shell):
    site.config.unlink()
    recipe = docs.blocks("docs/operations.md", "sh")[0].strip()
    printed = shell(site, f"{recipe} --state-dir state")
    for folder, message in (("Maildir/cur", mail.ham()), ("Maildir/.Junk/cur", mail.spam())):
        (site.home / folder).parent.mkdir(exist_ok=True)
        site.save(folder, message)
    train = re.search(r"^mailfilter .*train .*", printed, re.M)[0]
    assert "Read 1 spam and 1 ham" in shell(site, f"HOME=$PWD; {train}")
    assert (site.state / "mailfilter.db").exists()
