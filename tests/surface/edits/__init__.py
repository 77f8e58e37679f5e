"""Edits to a module: its source before, its source after, and what `check` must say of it.

That is given as a verdict, a name within the module, and words that the name's finding contains.
"""

from tests.surface.edits import classes, functions, types, values

CHANGES = classes.CHANGES | functions.CHANGES | types.CHANGES | values.CHANGES
