import pytest
import yaml

from tests.support import docs
from tests.support.dialog import certificate
from tests.support.site import Site


@pytest.fixture(scope="module")
def _trained(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.train()
    certificate(site.home)
    return site


@pytest.fixture
def deploy(_trained):
    """Start the daemon with a page's settings: its first YAML blocks, then `keys`."""
    site, before = _trained, _trained.keys

    def start(page, blocks=1, **keys):
        for block in docs.blocks(f"docs/deployments/{page}.md", "yaml")[:blocks]:
            site.configure(**yaml.safe_load(block.replace("/etc/mailfilter", str(site.home))))
        site.configure(**keys)
        site.start()
        return site

    yield start
    site.stop()
    site.keys = before
