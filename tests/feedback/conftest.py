import json
from itertools import count

import pytest

from mailfilter import config
from mailfilter.filter import Filter
from mailfilter.message import extract, identity
from tests.support.site import Site

_numbers = count(5000)


class FeedbackSite(Site):
    def lessons(self, who=None):
        """Label by identity, of what people with mail addresses have taught."""
        filter = Filter(config.load(self.config))
        try:
            found = filter.store.lessons(who)
        finally:
            filter.close()
        return {lesson.identity: lesson.label for lesson in found if "@" in lesson.who}

    def label(self, message):
        return self.lessons().get(identity(extract(message)))

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A trained site, not yet started, for all the tests of a module."""
    site = FeedbackSite(tmp_path_factory.mktemp("site"))
    site.train()
    yield site
    site.stop()


@pytest.fixture
def site(tmp_path):
    site = FeedbackSite(tmp_path)
    yield site
    site.stop()


@pytest.fixture
def number():
    """Gives numbers for sample mail that no other test uses."""
    return _numbers.__next__
