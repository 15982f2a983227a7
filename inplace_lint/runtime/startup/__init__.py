"""`inplace-lint run` puts this folder on PYTHONPATH, so that each new Python runs its one file."""
