import errno
import subprocess
import sys
from threading import Thread, current_thread

import pytest

from mailfilter.bayes import features
from mailfilter.errors import StoreError
from mailfilter.filter import Filter
from mailfilter.model import snapshot
from tests.support import filters, mail
from tests.support.filters import report, scores


@pytest.fixture
def filter(tmp_path):
    return filters.trained(Filter(filters.settings(tmp_path / "state")))


def from_snapshot(filter):
    return scores(Filter(filter.settings, offline=True))


def test_the_snapshot_follows_every_change(filter, monkeypatch):
    monkeypatch.setattr(snapshot, "LONGEST_TAIL", 10_000)
    for number in range(100, 112):
        outcome = report(filter, mail.ham(number), "spam")
        if number % 3 == 0:
            filter.forget([outcome.identity])
        assert from_snapshot(filter) == scores(filter)


@pytest.mark.parametrize("length", [0, 20, 5000, -1])
def test_a_damaged_snapshot_is_written_anew(filter, length):
    report(filter, mail.ham(), "spam")
    file = filter.settings.state_dir / "model.snapshot"
    file.write_bytes(file.read_bytes()[:length])
    Filter(filter.settings).refresh()
    assert from_snapshot(filter) == scores(filter)


def test_a_snapshot_of_another_database_gives_way(filter):
    filter.close()
    (filter.settings.state_dir / "mailfilter.db").unlink()
    Filter(filter.settings).refresh()
    assert set(from_snapshot(filter)) == {0}


def test_a_reader_maps_a_replayed_model_even_if_it_looks_before_that_is_saved(filter, monkeypatch):
    reader, save = Filter(filter.settings), snapshot.Snapshot.save
    looking, savers = Thread(target=reader.refresh), []

    def slowly(self, model):
        savers.append(current_thread())
        if not looking.ident:
            looking.start()
            looking.join(0.3)
        save(self, model)

    reader.refresh()
    monkeypatch.setattr(snapshot.Snapshot, "save", slowly)
    filter.rebuild()
    looking.join()
    assert savers == [current_thread()]
    assert not reader._scorer.model.counts.table.flags.owndata
    assert scores(reader) == scores(filter)


def test_two_writers_take_turns_at_the_snapshots_tail(filter):
    other = Filter(filter.settings)
    for number, writer in enumerate([filter, filter, other, filter, other, other]):
        report(writer, mail.ham(100 + number), "spam")
        assert from_snapshot(writer) == scores(writer)


def test_the_state_is_private(filter):
    state = filter.settings.state_dir
    assert not any(path.stat().st_mode & 0o077 for path in (state, *state.iterdir()))


def test_scoring_alone_creates_nothing(tmp_path):
    assert Filter(filters.settings(tmp_path / "state")).check(mail.spam()).verdict == "unsure"
    assert not list(tmp_path.iterdir())


def test_scoring_does_not_import_sql(site):
    site.train()
    program = (
        "import sys, mailfilter;"
        "print(mailfilter.open(sys.argv[1]).check(b'').scored, 'sqlalchemy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, site.config]) == b"True False\n"


def test_a_new_tokenizer_rebuilds_the_model_from_the_lessons(filter, monkeypatch):
    before = scores(filter)
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    monkeypatch.setattr(features, "_SALTS", features._SALTS + 1)
    assert scores(filter) != pytest.approx(before, abs=1)
    filter.refresh()
    assert scores(filter) == pytest.approx(before, abs=1)
    monkeypatch.undo()
    with pytest.raises(StoreError, match="upgrade"):
        filter.refresh()


def test_garbage_within_the_snapshot_gives_no_verdict_and_is_mended(filter):
    with (filter.settings.state_dir / "model.snapshot").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xf0\xf0\xf0\xf0\0\0\0\0" * 2**20)
    before = filter.check(mail.spam()).score
    damaged = Filter(filter.settings)
    with pytest.warns(RuntimeWarning):
        assert damaged.check(mail.spam()).reason == "not scored: the model is damaged"
    damaged.refresh()
    assert Filter(filter.settings).check(mail.spam()).score == before


def test_a_snapshot_that_cannot_be_written_is_not_left_stale(filter, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(snapshot.Snapshot, "extend", full)
    monkeypatch.setattr(snapshot.Snapshot, "save", full)
    report(filter, mail.ham(), "spam")
    assert scores(Filter(filter.settings)) == scores(filter)


def test_lessons_never_go_to_a_file_that_was_moved_away(filter, tmp_path):
    before = scores(filter)
    for file in filter.settings.state_dir.glob("mailfilter.db*"):
        file.rename(tmp_path / file.name)
    with pytest.raises(StoreError):
        report(filter, mail.ham(), "spam")
    assert scores(filter) == before
    successor = filters.trained(Filter(filter.settings), 10)
    report(filter, mail.ham(), "spam")
    assert len(successor.store.lessons()) == 21
