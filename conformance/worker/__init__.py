"""The subject's side for Python implementations: serves an adapter over the protocol."""
