"""A scoreboard as one HTML page, with nothing to fetch. It can be read with scripts off."""

from conformance.reporting.page.layout import OPENING, render

__all__ = ["OPENING", "render"]
