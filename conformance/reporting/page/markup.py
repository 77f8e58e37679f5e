"""The page is built as a tree, so text is escaped by the serializer and never by hand."""

from collections.abc import Iterable
from urllib.parse import quote
from xml.etree.ElementTree import Element

from conformance.reporting import wording

Content = Element | str


def tag(name: str, /, *contents: Content, **attributes: str) -> Element:
    element = Element(name, {k.rstrip("_").replace("_", "-"): v for k, v in attributes.items()})
    for content in contents:
        if not isinstance(content, str):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + wording.inert(content)
        else:
            element.text = (element.text or "") + wording.inert(content)
    return element


def address(*names: str) -> str:
    """An id made of names alone, so that a link outlives the reports. They may be any text."""
    return "/".join(quote(name, safe="") for name in names)


def link(target: str, *contents: Content) -> Element:
    return tag("a", *contents, href=f"#{target}")


def prose(text: str) -> list[Content]:
    """The project's own text, in which backticks are the only markup."""
    return [tag("samp", piece) if at % 2 else piece for at, piece in enumerate(text.split("`"))]


def badge(label: str, style: str) -> Element:
    return tag("span", label, class_=f"badge {style}")


def style_of(label: str) -> str:
    label = label.partition(" (")[0]
    return "in-part" if label.startswith("pass ") else label.replace(" ", "-")


def headings(texts: Iterable[str]) -> Element:
    return tag("tr", *(tag("th", text, scope="col") for text in texts))


def table(*bodies: Element, **attributes: str) -> Element:
    return tag("div", tag("table", *bodies, **attributes), class_="scrolls")


def definitions(entries: Iterable[tuple[Content, Content]], **attributes: str) -> Element:
    pairs = (tag("div", tag("dt", term), tag("dd", meaning)) for term, meaning in entries)
    return tag("dl", *pairs, **attributes)
