"""Mutation testing of the reference's contract code, with only the suite's cases killing."""
