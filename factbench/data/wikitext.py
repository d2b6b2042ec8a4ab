"""Wikitext as plain text, with the quantities that its templates hold."""

import re
from collections.abc import Iterable
from typing import Any

import mwparserfromhell
from mwparserfromhell import nodes

_HIDDEN_TAGS = re.compile(
    r"(?is)<!--.*?-->|<ref[^>]*/>|<(ref|gallery|timeline|imagemap|score|math|references)\b[^>]*>.*?</\1\s*>"
)
_END_MATTER = re.compile(
    r"(?im)^==\s*(?:references|external links|further reading|see also|notes|bibliography)\s*==\s*$"
)
_NOT_TEXT_LINK = re.compile(r"(?i)\s*:?(?:file|image|media|category|(?-i:[a-z]{2,3}(?:-[a-z]+)?))\s*:")
_INFOBOX = re.compile(r"infobox|drugbox|chembox|taxobox")
_NOT_A_PROPERTY = re.compile(
    r"(?i)image|caption|logo|map|alt|width|size|url|website|verified|watched|signature|flag|coat|_ref|smiles|inchi|file"
)
_WRAPPERS = {
    "nowrap",
    "nobr",
    "small",
    "big",
    "sup",
    "sub",
    "abbr",
    "quote",
    "bquote",
    "blockquote",
    "math",
    "mvar",
    "sic",
    "as of",
    "nihongo",
}
_JOINED = {"plainlist", "ubl", "unbulleted list", "hlist", "flatlist"}
_SYMBOLS = {
    "nbsp": " ",
    "ndash": "–",
    "mdash": "—",
    "snd": " – ",
    "spaced ndash": " – ",
    "'": "'",
    "'s": "'s",
    "·": ", ",
}
_RANGE_WORDS = {"to", "-", "–", "and", "or", "by", "x", "×", "+/-", "to(-)", "and(-)"}


def plain_text(wikitext: str) -> str:
    body = _END_MATTER.split(_HIDDEN_TAGS.sub("", wikitext))[0]
    # Unpaired quote marks derail the parser, and carry no content.
    text = _render(mwparserfromhell.parse(re.sub("'{2,}", "", body)).nodes)
    # What the parser could not pair up.
    text = re.sub(
        r"(?m)^\s*(?:\{\||\|[-}+]).*$|^\s*[|!]|\[\[(?i:file|image):.*$|\[\[|\]\]|\{\{|\}\}|__[A-Z]+__|</?\w+[^<>\n]*>",
        "",
        text,
    )
    text = re.sub(r" ?\([\s;,]*\)|(?<=\()[\s;,]+", "", re.sub(r"[^\S\n]+", " ", text))
    return "\n".join(filter(None, map(str.strip, text.splitlines())))


def _render(found: Iterable[Any]) -> str:
    return "".join(map(_node, found))


def _node(node: Any) -> str:
    match node:
        case nodes.Text():
            return str(node.value)
        case nodes.HTMLEntity():
            return str(node.normalize())
        case nodes.Heading():
            return f"\n{_render(node.title.nodes).strip()}:\n"
        case nodes.Wikilink() if not _NOT_TEXT_LINK.match(str(node.title)):
            return _render((node.text or node.title).nodes)
        case nodes.ExternalLink() if node.title:
            return _render(node.title.nodes)
        case nodes.Template():
            return _template(node)
        case nodes.Tag():
            return _tag(str(node.tag).lower(), _render(node.contents.nodes))
    return ""


def _tag(name: str, content: str) -> str:
    if name in ("td", "th"):
        return " ".join(content.split()).removeprefix("+") + "; "
    if name == "sup" and re.fullmatch(r"[-−]?\d+", content):
        return f"^{content}"
    return f"\n{content}\n" if name in ("tr", "table", "li", "dd", "dt") else ", " if name == "br" else content


def _template(template: Any) -> str:
    name = str(template.name).strip().lower().replace("_", " ")
    named = {str(param.name).strip(): _render(param.value.nodes).strip() for param in template.params}
    values = [value for key, value in named.items() if key.isdigit()]
    if name in ("convert", "cvt"):
        return _measurement(values)
    if name == "val":
        return " ".join(
            [
                " ± ".join(values[:2]) + (f"×10^{named['e']}" if "e" in named else ""),
                named.get("u") or named.get("ul", ""),
            ]
        )
    if name in ("frac", "sfrac", "fraction"):
        return f" {' '.join(values[:-2])} {'/'.join(values[-2:] if len(values) > 1 else ['1', *values])}"
    if re.fullmatch(r"(?:birth|death|start|end) date(?: and age)?", name):
        return "-".join(values[:3])
    if _INFOBOX.match(name):
        lines = (
            f"{key.replace('_', ' ')}: {' '.join(value.split())}"
            for key, value in named.items()
            if value and not _NOT_A_PROPERTY.search(key)
        )
        return "\n" + "\n".join(lines) + "\n"
    if name.startswith("formatnum:"):
        return name.partition(":")[2]
    if values and (name in ("lang", "transl") or name.startswith("lang-")):
        return values[-1]
    if name in ("e", "10^") and values:
        return f"×10^{values[0]}"
    if name in ("us$", "usd") and values:
        return f"US${values[0]}"
    if name in _JOINED or name == "chem":
        return ("" if name == "chem" else ", ").join(values)
    return values[0] if name in _WRAPPERS and values else _SYMBOLS.get(name, "")


def _measurement(values: list[str]) -> str:
    """{{convert|5|to|10|mg|gr}} is "5 to 10 mg", and {{convert|6|ft|2|in|m}} is "6 ft 2 in"."""
    end = 1
    while end < len(values) and values[end] in _RANGE_WORDS:
        end += 2
    end += 1
    while end + 1 < len(values) and re.fullmatch(r"[\d.]+", values[end]) and values[end + 1].isalpha():
        end += 2
    return " ".join({"C": "°C", "F": "°F"}.get(value, value.removesuffix("(-)")) for value in values[:end])
