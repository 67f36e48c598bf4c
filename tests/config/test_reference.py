import re
import shlex

import pytest

from mailfilter import config
from mailfilter.cli.parser import parse
from mailfilter.config.render import commented
from tests.config.reference import generated
from tests.support import docs
from tests.support.machine import ROOT


@pytest.mark.parametrize(
    "name", ["config/mailfilter.yaml", "docs/configuration.md", "docs/commands.md"]
)
def test_the_reference_is_in_step_with_the_code(name):
    assert (ROOT / name).read_text() == generated()[name], "run python -m tests.config.reference"


def test_the_examples_in_the_reference_are_valid_commands():
    page = generated()["docs/commands.md"]
    without_usage = re.sub(r"^#+ mailfilter .*?```.*?```", "", page, flags=re.M | re.S)
    examples = re.findall(r"^mailfilter ([^|<>\n]*)", without_usage, re.M)
    assert len(examples) > 5
    for example in examples:
        assert callable(parse(shlex.split(example, comments=True)).run)


def test_the_example_config_states_the_defaults():
    example = config.load(ROOT / "config/mailfilter.yaml")
    assert example == config.Settings(next_hop=example.next_hop)


def test_the_manuals_config_loads(tmp_path):
    file = tmp_path / "mailfilter.yaml"
    file.write_text(docs.blocks("docs/configuration.md", "yaml")[0])
    assert config.load(file).feedback.spam == "spam@example.org"


@pytest.mark.parametrize(
    "tag", ["[SPAM]", "no", "null", "a: b", "a #b", "*", "垃圾", 'a"\\', "- a"]
)
def test_a_written_value_is_read_back(tmp_path, tag):
    file = tmp_path / "mailfilter.yaml"
    stated = {"next_hop": "[::1]:25", "policy": {"subject_tag": tag}}
    file.write_text(commented(stated, every_key=False))
    assert config.load(file).policy.subject_tag == tag
