import os
import shutil
import subprocess

import pytest

from tests.support.site import MAILFILTER, Site


@pytest.fixture(scope="session")
def _taught(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("taught"))
    site.train()
    return site


@pytest.fixture
def trained(site, _taught):
    """A site of its own that has learned 40 spam and 40 ham."""
    shutil.copytree(_taught.state, site.state)
    return site


@pytest.fixture
def shell():
    """Run a recipe in a site's folder, with its config, and return what it printed."""

    def shell(site, script):
        path = f"{MAILFILTER.parent}:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "MAILFILTER_CONFIG": str(site.config)}
        return subprocess.check_output(
            ["sh", "-ec", script], cwd=site.home, env=environment, text=True
        )

    return shell
