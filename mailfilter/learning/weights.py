"""How much a message adds to the counts: more, the more it surprises the model."""

from mailfilter.bayes.adaptive import UNIT, logistic, probability
from mailfilter.bayes.features import Features
from mailfilter.model.model import Model
from mailfilter.model.records import Example, Kind

# Surprise is reckoned with half the model's real confidence, so that it also learns from mail
# that it got right by a small margin.
SURPRISE_PER_POINT = 0.357
DULL = 1 / 64  # a smaller surprise adds nothing, which keeps the ledger and the table sparse

SLIPS = 0.01  # the odds that a person's label is wrong
LEAST_CREDENCE = 0.15  # enough to turn near copies, so a confident model still gives way
SETTLED = 10  # lessons of each class, around which the model's opinion starts to count

PRESUMED_WEIGHT = 0.2
PRESUMED_SLIPS = 3.0  # an unreported message that looks like spam probably is
# Once there is enough ham to tell, unreported mail counts only between these scores. Above, copies
# of a spam could talk it down; below, they would dig it in against a later report.
ENOUGH_HAM, PRESUMED_FROM, PRESUMED_TO = 100, -7.5, 2.0


def weigh(model: Model, example: Example, found: Features, kind: Kind) -> tuple[Kind, int]:
    """The kind of entry that the example gets, and its weight."""
    if not example.counted:
        return Kind.DOUBTED, 0
    score = model.counts.score(found)
    agreement = score if example.spam else -score
    surprise = logistic(-agreement * SURPRISE_PER_POINT)
    share = 1.0
    if surprise < DULL:
        share = 0.0
    elif kind == Kind.PRESUMED:
        ham = model.ham + model.presumed
        usable = ham < ENOUGH_HAM or PRESUMED_FROM < score < PRESUMED_TO
        share = usable * PRESUMED_WEIGHT * _credence(1 - surprise, PRESUMED_SLIPS * _settled(ham))
    elif kind == Kind.TAUGHT:
        slips = SLIPS * _settled(min(model.ham, model.spam))
        share = max(LEAST_CREDENCE, _credence(probability(agreement), slips))
        if share < 0.5:
            kind = Kind.DOUBTED
    return kind, int(UNIT * share * surprise)


def _credence(likely: float, slips: float) -> float:
    """The chance that a label is right, given how likely the model found it."""
    return likely / (likely + slips * (1 - likely)) if slips else 1.0


def _settled(lessons: int) -> float:
    return (lessons / (lessons + SETTLED)) ** 2
