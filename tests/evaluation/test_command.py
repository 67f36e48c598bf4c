import json
import os
import subprocess
from email.utils import formatdate

import pytest
import yaml

from mailfilter import cli
from tests.support import docs, mail
from tests.support.site import MAILFILTER

LABELS = ["spam", "ham", "ham"] * 40
MISLABELLED = 100


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The same mail as an index and as two folders, in which the names are out of order."""
    home = tmp_path_factory.mktemp("corpus")
    lines = []
    for number, label in enumerate(LABELS):
        (home / label).mkdir(exist_ok=True)
        name = f"{label}/{999 - number}.eml"
        content = mail.sample("spam" if number == MISLABELLED else label, number)
        (home / name).write_bytes(f"Date: {formatdate(1e9 + number)}\r\n".encode() + content)
        lines.append(f"{label} {name}\n")
    (home / "index").write_text("".join(lines))
    return home


@pytest.fixture
def evaluate(site, corpus, capsys):
    def evaluate(*arguments, source=(corpus / "index",)):
        """The findings, and the rows of the scores file."""
        scores = site.home / "scores"
        command = site.command("evaluate", *source, "--json", "--scores", scores, *arguments)
        assert cli.run(list(map(str, command[1:]))) == 0
        rows = [line.split("\t") for line in scores.read_text().splitlines()]
        return json.loads(capsys.readouterr().out), rows

    return evaluate


def test_the_findings_agree_with_the_scores_and_the_live_model_is_untouched(site, evaluate):
    site.configure(thresholds={"unsure": 0.5, "spam": 1.5}, database="postgresql://127.0.0.1:1/x")
    findings, rows = evaluate()
    assert [label for label, _, _ in rows] == LABELS
    trained = rows[findings["unscored"] :]
    assert all((verdict == "spam") == (float(score) >= 1.5) for _, score, verdict in trained)
    missed = sum(label == "spam" != verdict for label, _, verdict in rows)
    assert findings["spam_missed"]["count"] == missed < 15
    assert findings["ham_flagged"]["count"] == 1
    assert findings["worst"][0]["source"] == f"ham/{999 - MISLABELLED}.eml"
    assert not site.state.exists()


def test_a_score_is_what_classify_gives_after_training_on_the_earlier_mail(site, corpus, evaluate):
    site.configure(model={"estimator": "textbook"})
    _, rows = evaluate()
    for label in "spam", "ham":
        earlier = (corpus / f"{label}/{999 - n}.eml" for n in range(10) if LABELS[n] == label)
        site.run("train", f"--{label}", *earlier)
    score = site.run("classify", corpus / "ham/989.eml").stdout.split("\t")[1]
    assert float(rows[10][1]) == pytest.approx(float(score), abs=1e-4)


def test_mailboxes_are_replayed_in_order_of_receipt(corpus, evaluate):
    mailboxes = "--spam", corpus / "spam", "--ham", corpus / "ham"
    assert evaluate(source=mailboxes)[1] == evaluate()[1]


def test_a_seed_repeats_its_run(evaluate):
    first, again, other = (evaluate("--shuffle", seed, "--flip", "10%") for seed in (0, 0, 1))
    assert first == again != other
    assert [label for label, _, _ in first[1]] != LABELS


def test_the_bootstrap_is_written_but_not_measured(evaluate):
    findings, rows = evaluate("--feedback", "mistakes", "--bootstrap", 30)
    assert (findings["messages"], len(rows)) == (90, 120)
    taught_everything = evaluate()[1]
    assert rows[:31] == taught_everything[:31]
    assert rows[31:] != taught_everything[31:]


def test_only_unreported_mail_can_give_an_empty_model_its_ham(site, evaluate):
    options = "--feedback", "mistakes", "--presume-after", 5
    assert evaluate(*options)[0]["unscored"] < 60
    site.configure(model={"unreported": {"enabled": False}})
    assert evaluate(*options)[0]["unscored"] == 120


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either an INDEX"),
        ("--spam spam", "both --spam PATH and --ham PATH"),
        ("index --ham ham", "either an INDEX"),
        ("absent", "cannot read the index"),
        ("index --flip 3", "0.03 or 3%"),
        ("index --flip nan", "0.03 or 3%"),
        ("index --target-fp 0", "between 0 and 100%"),
        ("index --presume-after 0", "at least 1"),
        ("index --bootstrap 118", "no spam after the first 118 of 120"),
        ("index --plot errors.gif", ".png, .svg"),
        ("index --scores absent/scores", "cannot write"),
        ("index --scores ./index", "this is an input"),
        ("--spam absent --ham ham", "there is no spam"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(site, corpus, arguments, cause):
    done = site.run("evaluate", *arguments.split(), check=False, cwd=corpus)
    assert done.returncode
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_the_manuals_recipes_work_without_a_config_and_their_advice_can_be_pasted(
    site, corpus, tmp_path
):
    (tmp_path / "Maildir").mkdir()
    for link, target in {"Maildir/.Junk": "spam", "Maildir/.Archive": "ham", "corpus": ""}.items():
        (tmp_path / link).symlink_to(corpus / target)
    environment = {"HOME": str(tmp_path), "PATH": f"{MAILFILTER.parent}:{os.defpath}"}
    for recipe in docs.blocks("docs/evaluation.md", "sh"):
        shell = ["sh", "-ec", recipe.replace("--bootstrap 1000", "--bootstrap 30")]
        printed = subprocess.check_output(shell, cwd=tmp_path, env=environment, text=True)
        assert "(1-ROCA)%" in printed
        site.configure(**yaml.safe_load(printed.split("\n\n")[-1]))
    assert site.keys["thresholds"]["spam"] > 0
    site.run("check-config")
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")

    for settings in docs.blocks("docs/evaluation.md", "yaml"):
        site.configure(**yaml.safe_load(settings))
    site.run("evaluate", corpus)
