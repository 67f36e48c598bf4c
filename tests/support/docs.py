"""The recipes in the manual, so that tests run what readers copy."""

import re

from tests.support.machine import ROOT


def blocks(page, language):
    """The fenced blocks of one language in a page, such as `blocks("docs/exim.md", "yaml")`."""
    found = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    assert found, f"{page} has no {language} block"
    return found
