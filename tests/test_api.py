import subprocess
import sys

import pytest

import mailfilter
from tests.support import docs, mail


def test_the_documented_program_agrees_with_the_command(site):
    site.save("spam", *map(mail.spam, range(30)))
    site.save("ham", *map(mail.ham, range(30)))
    (site.home / "message.eml").write_bytes(mail.spam())
    (program,) = docs.blocks("docs/python.md", "python")
    lines = subprocess.check_output([sys.executable, "-c", program], cwd=site.home, text=True)
    first, *clues, change = lines.splitlines()
    assert (len(clues), change) == (5, "learned")

    with mailfilter.open(site.config) as filter:
        assert [filter.forget(mail.spam()) for _ in range(2)] == [True, False]
    verdict, score, _ = site.run("classify", site.home / "message.eml").stdout.split("\t")
    assert first.split()[0] == verdict == "spam"
    assert float(first.split()[1]) == pytest.approx(float(score), abs=1e-4)


def test_misuse_is_named(site):
    with mailfilter.open(site.config) as filter:
        with pytest.raises(TypeError, match="bytes"):
            filter.check("Subject: text")
        with pytest.raises(ValueError, match="junk"):
            filter.learn(mail.spam(), "junk")
