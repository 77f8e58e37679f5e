"""The Module contract, and the classes that keep it on their users' behalf."""
