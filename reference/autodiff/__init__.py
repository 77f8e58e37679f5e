"""Reverse-mode differentiation on a tape. Nothing here knows about modules."""
