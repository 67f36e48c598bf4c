import pytest

from mailfilter.errors import MailfilterError
from mailfilter.evaluation.index import read_index


@pytest.fixture
def index(tmp_path):
    for folder in "full", "data":
        (tmp_path / folder).mkdir()
    (tmp_path / "data/one").write_text("1")
    (tmp_path / "data/two más.eml").write_text("2")
    return tmp_path / "full/index"


@pytest.mark.parametrize(
    "text",
    [
        "spam ../data/one\nham ../data/two más.eml\n",
        "\ufeffspam ../data/one\r\n\r\nham ../data/two más.eml",
        "# our mail\r  Spam\t../data/one  \rHAM   ../data/two más.eml\r",
        'spam ..\\data\\one\nham "..\\data\\two más.eml"\n',
        "spam {root}/data/one\nham {root}/data/two más.eml\n",
    ],
)
def test_an_index_reads_the_same_however_it_was_saved(index, text):
    index.write_bytes(text.format(root=index.parents[1]).encode())
    for given in index, index.parent:
        read = [(label, path.read_text()) for _, label, path in read_index(given)]
        assert read == [("spam", "1"), ("ham", "2")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"spam ../data/one\n\njunk ../data/one", r'index:3: expected "spam PATH".*junk'),
        (b"spam", "index:1: expected"),
        (b"From a@example.net \x1b[2J", r"found [^\x1b]*use --spam and --ham"),
        (b"ham ../data/one\nham gone\nham ../data", r"(?s)index:2: gone.*index:3.*2 of 3 entries"),
        (b"ham " + b"x" * 5000, "1 of 1 entries"),
        ("spam ../data/one".encode("utf-16"), "save the index as UTF-8"),
        (b"\n", "no messages"),
    ],
)
def test_a_bad_index_is_refused_with_its_line_and_cause(index, content, cause):
    index.write_bytes(content)
    with pytest.raises(MailfilterError, match=cause):
        read_index(index)
