"""Two daemons on one database server, set up as docs/scaling.md says."""

import pytest
import yaml

from tests.support import databases, docs, mail
from tests.support.daemon import WatchedSite
from tests.support.machine import eventually

LETTER = mail.message(
    "Parcel held at the depot",
    "Your parcel could not be delivered because nobody was at home on Monday.\n"
    "Pay the small storage fee within two days, or it goes back to the sender abroad.",
)


@pytest.fixture(params=databases.SERVERS)
def server(request, database_servers):
    return database_servers(request.param)


@pytest.fixture
def hosts(server, tmp_path):
    (recipe,) = docs.blocks("docs/scaling.md", "yaml")
    assert yaml.safe_load(recipe).keys() == {"database", "workers"}
    url = server.new_database()
    sites = [WatchedSite(tmp_path / name, database=url) for name in ("one", "two")]
    yield sites
    for site in sites:
        site.stop()


def score(site, message):
    assert site.send(message)[0] == 250
    return site.delivered()[-1].split(b"X-Spam-Score: ")[1].split()[0]


def test_hosts_share_lessons_and_journal_and_ride_out_an_outage(server, hosts, site):
    one, two = hosts
    site.train()
    site.run("backup", site.home / "backup")
    one.run("restore", site.home / "backup")
    assert one.run("classify", "-", input="Subject: prize").stdout == (
        site.run("classify", "-", input="Subject: prize").stdout
    )
    for host in hosts:
        host.start()
    eventually(lambda: two.verdict(mail.spam()) == "Yes")

    assert one.verdict(LETTER) != "Yes"
    inline = mail.message("Fwd: parcel", LETTER.decode().replace("\r", ""), "user@example.org")
    eventually(lambda: two.report(inline)[0] == 250)
    eventually(lambda: one.verdict(LETTER) == "Yes")
    assert score(one, mail.spam()) == score(two, mail.spam())

    server.stop()
    try:
        assert one.report(mail.attached(mail.ham()))[0] == 451
        eventually(lambda: not one.healthy())
        two.stop()
        two.start()
        assert [host.verdict(LETTER) for host in hosts] == ["Yes", "Yes"]
        assert two.verdict(mail.ham()) == "No"
    finally:
        server.start()

    assert one.report(mail.attached(mail.ham()))[0] == 250
    eventually(lambda: two.verdict(mail.ham()) == "Yes")
    eventually(lambda: one.healthy() and two.healthy())
