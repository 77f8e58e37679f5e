"""Sets of faults, each written from SPEC.md and public bug reports without sight of the suite."""
