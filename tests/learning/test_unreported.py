from dataclasses import replace

from mailfilter.config.model import Model, Unreported
from mailfilter.config.schema import DAY
from mailfilter.filter import Filter
from tests.support import filters, mail
from tests.support.filters import report, scores, train


def knowing_spam(filter=None, **limits):
    filter = filter or filters.in_memory(model=Model(unreported=Unreported(**limits)))
    train(filter, "spam", range(40))
    return filter


def novel(number, domain=None):
    body = " ".join(f"{number}x{word}" for word in range(40))
    return mail.message(f"n{number}", body, sender=f"n{number}@{domain or f'{number}.example'}")


def presume(filter, messages, now=0):
    filter.presume([filter.extract(message) for message in messages], now)
    return filter.stats()["unreported"]


def test_unreported_mail_stands_in_for_the_ham_that_nobody_teaches():
    filter = knowing_spam()
    presume(filter, [mail.ham(n, sender=f"user@{n}.example") for n in range(150)])
    assert (filter.check(mail.spam()).verdict, filter.check(mail.ham()).verdict) == ("spam", "ham")
    assert filter.stats()["ham"] == 0


def test_it_is_capped_by_sender_and_by_day():
    filter = knowing_spam(per_sender=3, per_day=8)
    assert presume(filter, [novel(n, f"{n}.flood.example") for n in range(20)]) == 3
    assert presume(filter, map(novel, range(20, 40))) == 8
    assert presume(filter, map(novel, range(40, 60)), now=DAY + 1) == 16


def test_a_person_outranks_it_before_and_after():
    filter = knowing_spam()
    assert presume(filter, [mail.spam(1), novel(1), novel(1), novel(2)]) == 2
    assert report(filter, novel(1), "spam").change == "learned"
    assert presume(filter, [novel(1)]) == 1
    filter.train(filter.prepare(map(novel, range(2, 20)), "spam", ""))
    assert filter.stats()["unreported"] == 0


def test_it_expires_and_survives_a_rebuild_until_then():
    filter = knowing_spam()
    before = scores(filter)
    presume(filter, map(novel, range(10)))
    filter.rebuild()
    filter.maintain(59 * DAY)
    assert filter.stats()["unreported"] == 10
    filter.maintain(61 * DAY)
    filter.rebuild()
    assert (filter.stats()["unreported"], scores(filter)) == (0, before)


def test_switching_it_off_takes_back_what_it_taught():
    filter = knowing_spam()
    before = scores(filter)
    presume(filter, map(novel, range(10)))
    filter.settings = replace(filter.settings, model=Model(unreported=Unreported(enabled=False)))
    filter.maintain(0)
    assert (presume(filter, [novel(11)]), scores(filter)) == (0, before)


def test_no_text_of_it_is_stored(tmp_path):
    filter = knowing_spam(Filter(filters.settings(tmp_path)))
    assert presume(filter, [mail.message("zanzibar", "zanzibar", "a@zanzibar.example")]) == 1
    assert not any(b"zanzibar" in file.read_bytes() for file in tmp_path.iterdir())
    assert len(filter.store.lessons()) == 40


def test_unreported_copies_cannot_talk_down_a_spam_that_is_caught():
    filter = filters.trained(filters.in_memory(), 100)
    before = filter.check(mail.spam()).score
    copies = (mail.spam(sender=f"x@{n}.example") + b"copy %d" % n for n in range(100))
    assert (presume(filter, copies), filter.check(mail.spam()).score) == (0, before)
