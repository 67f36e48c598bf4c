"""Filters in this process, taught with made-up mail."""

from mailfilter.config import Endpoint, Settings
from mailfilter.filter import Filter
from tests.support import mail


def settings(state_dir=None, **keys):
    return Settings(next_hop=Endpoint("127.0.0.1", 10026), state_dir=state_dir, **keys)


def in_memory(**keys):
    return Filter.in_memory(settings(**keys))


def train(filter, label, numbers):
    return filter.train(
        filter.prepare([mail.sample(label, n) for n in numbers], label, "postmaster")
    )


def trained(filter, count=40):
    train(filter, "spam", range(count))
    train(filter, "ham", range(count))
    return filter


def report(filter, message, label, who="user@example.org", **options):
    (outcome,) = filter.learn([filter.extract(message)], label, who, **options)
    return outcome


def scores(filter):
    """Of mail that is never taught."""
    return [filter.check(new(n)).score for n in range(9000, 9010) for new in (mail.ham, mail.spam)]
