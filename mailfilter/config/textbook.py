"""Settings of the textbook estimator."""

from dataclasses import dataclass
from typing import Literal

from mailfilter.config.schema import setting


@dataclass(frozen=True)
class Textbook:
    words: Literal["presence", "counts"] = setting(
        "Count a word once in a message, or each time that it occurs.", "presence"
    )
