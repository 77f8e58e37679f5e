"""The report of a run, and the ways of showing it."""
