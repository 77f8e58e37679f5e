"""A port of the interface, and its adapter."""
