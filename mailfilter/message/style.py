"""As much of CSS as it takes to tell whether a reader can see a piece of text."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

Colour = tuple[int, ...]  # red, green and blue
UNKNOWN: Colour = ()  # an image, or a notation that is not read here: nothing blends into it
TRANSPARENT: Colour = (-1,)

_NAMED = {
    "white": "ffffff",
    "snow": "fffafa",
    "ivory": "fffff0",
    "ghostwhite": "f8f8ff",
    "whitesmoke": "f5f5f5",
    "black": "000000",
    "silver": "c0c0c0",
    "gray": "808080",
    "grey": "808080",
    "red": "ff0000",
    "maroon": "800000",
    "yellow": "ffff00",
    "lime": "00ff00",
    "green": "008000",
    "blue": "0000ff",
    "navy": "000080",
}
_HEX = re.compile(r"#?([0-9a-f]{6})\b|#([0-9a-f]{3})\b")
_RGB = re.compile(r"rgba?\( *(\d{1,3})[ ,]+(\d{1,3})[ ,]+(\d{1,3})[ ,/]*+([\d.]*)")
_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "pt": 1.33, "in": 96, "cm": 38, "mm": 3.8, "pc": 16}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->|@(?:import|charset)[^;{@]*+;", re.S)
_MATTERS = re.compile("color|background|display|visibility|font|opacity|overflow|position|indent")
_BRACE = re.compile(r"([{}])")
_SIMPLE_SELECTOR = re.compile(r"\w*+[.#]?[\w-]*+")


class Style(NamedTuple):
    """What an element sets, or has once it has inherited the rest. None is "not set"."""

    removed: bool | None = None  # with all that it contains, whatever that sets
    invisible: bool | None = None
    tiny: bool | None = None
    colour: Colour | None = None
    background: Colour | None = None


PAGE = Style(False, False, False, (0, 0, 0), (255, 255, 255))


@lru_cache(1024)
def inherit(outer: Style, own: Style) -> tuple[Style, bool]:
    """An element's style in full, and whether its text is hidden."""
    merged: list[Any] = [old if new is None else new for old, new in zip(outer, own, strict=True)]
    style = Style(*merged)
    blends = style.colour == TRANSPARENT or _alike(style.colour, style.background)
    return style, bool(style.removed or style.invisible or style.tiny or blends)


def _alike(one: Colour | None, other: Colour | None) -> bool:
    return bool(one and other and all(abs(a - b) <= 12 for a, b in zip(one, other, strict=True)))


@lru_cache(512)
def declared(declarations: str) -> Style | None:
    """The effect of lower-case CSS declarations, if they have any."""
    css = {}
    each = _COMMENT.sub("", declarations).split(";")
    for declaration in sorted(each, key=lambda declaration: "!" in declaration):  # !important wins
        name, _, value = declaration.partition(":")
        css[name.strip()] = value.partition("!")[0].strip()
    background = css.get("background-color") or css.get("background")
    paint = _colour(background) if background else None
    if "url" in css.get("background-image", "") + css.get("background", ""):
        paint = UNKNOWN
    style = Style(
        removed=_removes(css) or None,
        invisible={"hidden": True, "collapse": True, "visible": False}.get(
            css.get("visibility", "")
        ),
        tiny=_is_tiny(css.get("font-size") or css.get("font")),
        colour=_colour(css["color"]) if css.get("color") else None,
        background=None if paint == TRANSPARENT else paint,
    )
    return None if style == Style() else style


def _is_tiny(size: str | None) -> bool | None:
    return _at_most(size, 2) if size and size != "inherit" else None


def _removes(css: dict[str, str]) -> bool:
    clipped = css.get("overflow") == "hidden"
    placed = css.get("position") in ("absolute", "fixed", "relative")
    return (
        css.get("display") == "none"
        or _at_most(css.get("opacity"), 0.05)
        or _at_most(css.get("text-indent"), -999)
        or (placed and any(_at_most(css.get(side), -999) for side in ("left", "top")))
        or (
            clipped
            and any(_at_most(css.get(s), 1) for s in ("height", "max-height", "width", "max-width"))
        )
    )


def _at_most(length: str | None, pixels: float) -> bool:
    found = length and _LENGTH.match(length)
    return bool(found and float(found[1]) * _PIXELS.get(found[2], 1) <= pixels)


def _colour(value: str) -> Colour | None:
    if value in ("inherit", "none"):
        return None
    if rgb := _RGB.match(value):
        return TRANSPARENT if _at_most(rgb[4], 0.05) else tuple(map(int, rgb.group(1, 2, 3)))
    if digits := _HEX.match(_NAMED.get(value, value)):
        return tuple(bytes.fromhex(digits[1] or "".join(digit * 2 for digit in digits[2])))
    return TRANSPARENT if value == "transparent" else UNKNOWN


def rules(sheet: str) -> dict[str, str]:
    """Declarations by selector, for `p`, `.class`, `p.class` and `#id`, outside any @media."""
    found: dict[str, str] = {}
    pieces = _BRACE.split(_COMMENT.sub("", sheet.lower()))
    depth, selectors = 0, ""
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            depth, selectors = depth + 1, text
            continue
        if depth == 1 and _MATTERS.search(text):
            for selector in map(str.strip, selectors.split(",", 50)):
                if selector and _SIMPLE_SELECTOR.fullmatch(selector):
                    found[selector] = f"{found.get(selector, '')};{text[:1000]}"[-1000:]
                elif "background" in text:
                    found["html"] = "background:unknown"  # it could lie behind any text
        depth, selectors = max(depth - 1, 0), ""
    return found
