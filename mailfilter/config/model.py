"""Settings of the classifier."""

from dataclasses import dataclass
from typing import Literal

from mailfilter.config.schema import setting
from mailfilter.config.textbook import Textbook


@dataclass(frozen=True)
class Model:
    estimator: Literal["adaptive", "textbook"] = setting(
        "`textbook` is plain multinomial naive Bayes, as a baseline.", "adaptive"
    )
    textbook: Textbook = setting("Options of the textbook estimator.", Textbook())
