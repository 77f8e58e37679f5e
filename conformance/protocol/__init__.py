"""The data that passes between the suite and its subject. docs/protocol.md specifies it."""
