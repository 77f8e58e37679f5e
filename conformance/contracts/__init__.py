"""One test for each clause, and one file for each area of SPEC.md."""
