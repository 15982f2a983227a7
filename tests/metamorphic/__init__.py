"""Rewrites labelled cases without changing their meaning: `python -m tests.metamorphic --help`."""
