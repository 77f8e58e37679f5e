"""`check_port`: each side, a model or a file, gives a record, and two records are compared."""
