"""HTML to what a reader sees, what they do not, its links and its tags, in linear time.

Tree builders are no use here: 16 kB of crafted tags can cost them half a gigabyte.
"""

import html
import re
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from mailfilter.message.style import PAGE, Style, declared, inherit, rules
from mailfilter.message.text import tidy

_MAX_OPEN = 64  # elements; beyond it the outermost are forgotten
_MAX_TAG = 2000  # characters
_MAX_CSS = 256 * 1024  # characters of declarations applied

_TAG = re.compile(
    r"""<( !(?=--) .*? (?:--!?(?=>)|\Z)
         | [sS](?i: tyle\b (?:[^<]++|<(?!/style))*+ | cript\b (?:[^<]++|<(?!/script))*+ ) [^>]*+
         | [a-zA-Z/!?] [^>=]*+ (?: =\ *+ (?:"[^"]*+"|'[^']*+')?+ [^>=]*+ )*+
         ) >?""",
    re.X,
)
_LINK = re.compile(r"""[\s"'/](?:href|src|action)\s*+=\s*+(?:"([^"]*)|'([^']*)|(\S*))""", re.I)
_STYLING = re.compile(
    r"""[\s"'/](style|color|bgcolor|background|text|class|id|hidden)(?![\w-])
        (?:\s*+=\s*+(?:"([^"]*)|'([^']*)|(\S*)))? | =\s*+(?:"[^"]*|'[^']*)""",
    re.X,
)
_ENTITY = re.compile(r"(&#?\w{1,100};?)")
_BLOCKS = frozenset(
    [
        "address",
        "article",
        "aside",
        "blockquote",
        "body",
        "br",
        "button",
        "caption",
        "center",
        "dd",
        "div",
        "dl",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "header",
        "hr",
        "li",
        "main",
        "nav",
        "ol",
        "option",
        "p",
        "pre",
        "section",
        "select",
        "table",
        "td",
        "textarea",
        "th",
        "title",
        "tr",
        "ul",
    ]
)
_VOID = frozenset(
    [
        "area",
        "base",
        "br",
        "col",
        "embed",
        "hr",
        "img",
        "input",
        "link",
        "meta",
        "source",
        "track",
        "wbr",
    ]
)
_ENDED_BY_NEXT = frozenset(["a", "dd", "dt", "li", "option", "p", "td", "th", "tr"])
_LINKING = frozenset(["a", "area", "base", "embed", "form", "frame", "iframe", "img"])
_AS_CSS = {
    "color": "color:{}",
    "text": "color:{}",
    "bgcolor": "background-color:{}",
    "background": "background-image:url",
    "hidden": "display:none",
}
_BUILT_IN = {"a": "color:blue", "title": "display:none", "template": "display:none"}


class Page(NamedTuple):
    text: str
    hidden: str
    links: list[str]
    markup: list[str]


def render(source: str) -> Page:
    pieces = _TAG.split(source.replace("\n", " "))
    tags = _Tags(pieces[1::2])
    visible: list[str] = [pieces[0]]
    hidden: list[str] = []
    names: deque[str] = deque(maxlen=_MAX_OPEN)
    outer: deque[tuple[Style, list[str]]] = deque(maxlen=_MAX_OPEN)
    style, out = PAGE, visible
    for (name, opens, gap, own), text in zip(tags.in_order, pieces[2::2], strict=True):
        if not opens and name in names:
            while names.pop() != name:
                outer.pop()
            style, out = outer.pop()
        elif opens:
            if names and names[-1] == name and name in _ENDED_BY_NEXT:
                style, out = outer[-1]
            else:
                names.append(name)
                outer.append((style, out))
            if own:
                style, is_hidden = inherit(style, own)
                if is_hidden and out is visible:
                    hidden.append(" ")
                out = hidden if is_hidden else visible
        out.append(gap + text)
    return Page(_as_text(visible), _as_text(hidden), tags.links, tags.markup)


class _Tags:
    """Reads each distinct tag once."""

    def __init__(self, tags: list[str]) -> None:
        self.links: list[str] = []
        self.markup: list[str] = []
        distinct = dict.fromkeys(tags)
        sheets = [tag.partition(">")[2][:-7] for tag in distinct if tag[:5].lower() == "style"]
        self._rules = rules("".join(sheets)) if sheets else {}
        self._css_left = _MAX_CSS
        self.in_order = map({tag: self._read(tag) for tag in distinct}.__getitem__, tags)

    def _read(self, tag: str) -> tuple[str, bool, str, Style | None]:
        """The element's name, whether the tag opens it, the break it makes, and its style."""
        tag = tag[:_MAX_TAG]
        lower = tag.lower()
        name = lower.partition(" ")[0].partition("\t")[0].rstrip("/")
        if name.startswith("/"):
            return name[1:], False, "\n" if name[1:] in _BLOCKS else "", None
        if name.startswith(("!--", "style", "script")):
            self.markup.append("!--" if name[0] == "!" else tag.partition(">")[0])
            return "", False, "", None
        self.markup.append(tag)
        if name in _LINKING and (link := _LINK.search(tag)):
            target = "".join(_unescape(link[link.lastindex or 0]).split())
            if target and not target.lower().startswith(("cid:", "data:", "#")):
                self.links.append(target)
        gap = "\n" if name in _BLOCKS else ""
        if name in _VOID or not name.isalnum():
            return "", False, gap, None
        css = self._declarations(name, lower)
        self._css_left -= len(css)
        return name, True, gap, _declared(css) if css and self._css_left > 0 else None

    def _declarations(self, name: str, tag: str) -> str:
        """All that applies to an element, weakest first."""
        css = [_BUILT_IN.get(name, "")]
        selectors = [name]
        inline = ""
        for attribute, double, single, bare in _STYLING.findall(tag):
            value = double or single or bare
            if attribute == "style":
                inline = _unescape(value)
            elif attribute == "class":
                selectors += [f"{of}.{word}" for word in value.split()[:8] for of in ("", name)]
            elif attribute == "id":
                selectors.append(f"#{value}")
            elif attribute:
                css.append(_AS_CSS[attribute].format(value))
        if self._rules:
            css += [self._rules.get(selector, "") for selector in selectors]
        return ";".join(filter(None, (*css, inline)))[-_MAX_TAG:]


_declared = lru_cache(1024)(declared)
_entity = lru_cache(1024)(html.unescape)


def _unescape(text: str) -> str:
    if "&" not in text:
        return text
    pieces = _ENTITY.split(text)
    pieces[1::2] = map(_entity, pieces[1::2])
    return "".join(pieces)


def _as_text(pieces: list[str]) -> str:
    return tidy(_unescape("".join(pieces)))
