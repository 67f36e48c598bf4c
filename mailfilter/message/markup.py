"""HTML to what a reader sees, what they do not, its links and its tags, in linear time.

Tree builders are no use here: 16 kB of crafted tags can cost them half a gigabyte.
"""

import re
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from mailfilter.message.style import PAGE, Style, inherit, rules
from mailfilter.message.tags import Tag, read_tags, unescape
from mailfilter.message.text import tidy

_MAX_OPEN = 64  # elements; beyond it the outermost are forgotten
_ENDED_BY_NEXT = frozenset(("a", "dd", "dt", "li", "option", "p", "td", "th", "tr"))
# A comment, or an element whose content is never shown, counts as one tag.
_TAG = re.compile(
    r"""<( [sS](?i: tyle\b (?:[^<]++|<(?!/style))*+ | cript\b (?:[^<]++|<(?!/script))*+ ) [^>]*+
         | [tT](?i: itle> [^<]*+ </title )
         | !(?=--) .*? (?:--!?(?=>)|\Z)
         | [a-zA-Z/!?] [^>=]*+ (?: =\ *+ (?:"[^"]*+"|'[^']*+')?+ [^>=]*+ )*+
         ) >?""",
    re.X,
)


class Page(NamedTuple):
    text: str
    hidden: str
    links: list[str]
    markup: list[str]


def render(source: str) -> Page:
    pieces = _TAG.split(source.replace("\n", " "))
    written = pieces[1::2]
    distinct = dict.fromkeys(written)
    sheets = [
        tag.partition(">")[2] for tag in distinct if tag[0] in "sS" and tag[:5].lower() == "style"
    ]
    tags = read_tags(distinct, rules("".join(sheets)) if sheets else {})
    visible, hidden = _separate(
        pieces[0], zip(map(tags.__getitem__, written), pieces[2::2], strict=True)
    )
    links = [link for _, _, _, _, link, _ in tags.values() if link]
    markup = [line for _, _, _, _, _, line in tags.values() if line]
    return Page(_as_text(visible), _as_text(hidden) if hidden else "", links, markup)


def _separate(first: str, rest: Iterable[tuple[Tag, str]]) -> tuple[list[str], list[str]]:
    """The visible text and the hidden, from each tag and the text that follows it."""
    visible, hidden = [first], list[str]()
    names: deque[str] = deque(maxlen=_MAX_OPEN)
    outer: deque[tuple[Style, list[str]]] = deque(maxlen=_MAX_OPEN)
    style, out = PAGE, visible
    for (name, opens, gap, own, _, _), text in rest:
        if opens:
            if name in _ENDED_BY_NEXT and names and names[-1] == name:
                style, out = outer[-1]
            else:
                names.append(name)
                outer.append((style, out))
            if own:
                style, is_hidden = inherit(style, own)
                if is_hidden and out is visible:
                    hidden.append(" ")
                    visible.append("" if style.removed else gap)
                out = hidden if is_hidden else visible
        elif name and ((names and names[-1] == name) or name in names):
            while names.pop() != name:
                outer.pop()
            gap = "" if style.removed else gap
            style, out = outer.pop()
        if gap and out is hidden and not style.removed:
            visible.append(gap)
        out.append(gap + text)
    return visible, hidden


def _as_text(pieces: list[str]) -> str:
    return tidy(unescape("".join(pieces)))
