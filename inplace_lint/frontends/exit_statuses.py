"""How the command ends, other than with 0 for no findings and 1 for findings."""

WRONG_USE = 2
# What a shell reports for a process that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141
