"""Silent bugs that model libraries really fixed, and whether `check_module` finds each."""
