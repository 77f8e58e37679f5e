"""What a test assigns to a layer's attribute."""

from conformance.protocol.attributes import Item


def nest(kinds: list[str], items: tuple[Item, ...], variant: bool = False) -> Item:
    for kind in reversed(kinds):
        items = (Item(kind, items=items, variant=variant),)  # type: ignore[arg-type]
    return items[0]
