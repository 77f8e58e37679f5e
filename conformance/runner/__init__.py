"""Turns contract tests into verdicts, and a pytest session into a run of the suite."""
