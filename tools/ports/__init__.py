"""Real ports with mistakes from public reports, and whether `check_port` names each one's layer."""
