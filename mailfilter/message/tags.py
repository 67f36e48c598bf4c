"""What one HTML tag means for the text around it."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache

from mailfilter.message.style import Style, declared

_MAX_TAG = 2000  # characters
_MAX_CSS = 256 * 1024  # characters of a style sheet's declarations, as applied to tags
_SHORT = 120  # such tags recur from message to message

_VALUE = r"""\s*+=\s*+(?:"([^"]*)|'([^']*)|(\S*))"""
_LINK = re.compile(rf"""[\s"'/](?:href|src|action){_VALUE}""", re.I)
_STYLING = re.compile(
    rf"""[\s"'/](style|color|bgcolor|background|text|class|id|hidden)(?![\w-])(?:{_VALUE})?
       | =\s*+(?:"[^"]*|'[^']*)""",
    re.X,
)
_ENTITY = re.compile(r"(&#?\w{1,100};?)")
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|br|button|caption|center|d[dlt]|div|fieldset|figcaption"
    "|figure|footer|form|h[1-6r]|header|li|main|nav|[ou]l|option|p|pre|section|select|table|t[dhr]"
    "|textarea"
)
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_LINKING = frozenset(("a", "area", "base", "embed", "form", "frame", "iframe", "img"))
_AS_CSS = {
    "color": "color:{}",
    "text": "color:{}",
    "bgcolor": "background-color:{}",
    "background": "background-image:url",
    "hidden": "display:none",
}
_BUILT_IN = {"a": "color:blue", "template": "display:none"}


# The element's name, whether the tag opens it, the line break it makes, its style, its link, and
# its line of markup. A plain tuple is made and unpacked several times as fast as a named one.
Tag = tuple[str, bool, str, Style | None, str, str]


def read_tags(written: Iterable[str], rules: dict[str, str]) -> dict[str, Tag]:
    """The meaning of each text between `<` and `>`, under a style sheet's rules."""
    tags = {tag: _read_short(tag) if len(tag) < _SHORT else _read(tag) for tag in written}
    room = _MAX_CSS
    for text, (name, opens, gap, _, link, markup) in tags.items() if rules else ():
        lower = markup.lower()
        if opens and room > 0 and (name in rules or "class" in lower or "id=" in lower):
            css = _declarations(name, lower, rules)
            room -= len(css) + 20
            tags[text] = name, opens, gap, declared(css), link, markup
    return tags


def _read(tag: str) -> Tag:
    tag = tag[:_MAX_TAG]
    lower = tag.lower()
    name, gap, has_content = _element(lower[:20].partition(" ")[0])
    if tag[0] == "/":
        # What follows </body> still goes into the body.
        return "" if name in ("body", "html") else name, False, gap, None, "", ""
    if name in ("style", "script", "title") or tag.startswith("!--"):
        return "", False, "", None, "", "!--" if name[0] == "!" else tag.partition(">")[0]
    link = _link(tag) if name in _LINKING else ""
    if not has_content:
        return "", False, gap, None, link, tag
    css = _declarations(name, lower, {}) if _styled(lower) else _BUILT_IN.get(name)
    return name, True, gap, declared(css) if css else None, link, tag


_read_short = lru_cache(4096)(_read)


def _styled(tag: str) -> bool:
    """A quick test that spares most tags the reading of their attributes."""
    return "style" in tag or "color" in tag or "hidden" in tag or "back" in tag or "text" in tag


@lru_cache(256)
def _element(start: str) -> tuple[str, str, bool]:
    """From the start of a tag: its name, the break that it makes, and whether it has content."""
    name = re.split(r"[\s/>]", start.removeprefix("/"))[0]
    gap = "\n" if _BLOCK.fullmatch(name) else ""
    return name, gap, name[:1].isalpha() and not _VOID.fullmatch(name)


def _link(tag: str) -> str:
    found = _LINK.search(tag)
    target = "".join(unescape(found[found.lastindex or 0]).split()) if found else ""
    return "" if target[:5].lower().startswith(("cid:", "data:", "#")) else target


def _declarations(name: str, tag: str, rules: dict[str, str]) -> str:
    """All that applies to an element, weakest first."""
    css = [_BUILT_IN.get(name, "")]
    selectors = [name]
    inline = ""
    for attribute, double, single, bare in _STYLING.findall(tag):
        value = double or single or bare
        if attribute == "style":
            inline = unescape(value)
        elif attribute == "class":
            selectors += [f"{of}.{word}" for word in value.split()[:8] for of in ("", name)]
        elif attribute == "id":
            selectors.append(f"#{value}")
        elif attribute:
            css.append(_AS_CSS[attribute].format(value))
    if rules:
        css += [rules.get(selector, "") for selector in selectors]
    return ";".join(filter(None, (*css, inline)))[-_MAX_TAG:]


_entity = lru_cache(1024)(html.unescape)


def unescape(text: str) -> str:
    """As html.unescape, which is slower, and raises on a number of thousands of digits."""
    if "&" not in text:
        return text
    pieces = _ENTITY.split(text)
    pieces[1::2] = map(_entity, pieces[1::2])
    return "".join(pieces)
