"""The cases of the contract tests, and what the clauses say should come of them."""
