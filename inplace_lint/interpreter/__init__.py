"""Runs the lowered Python abstractly."""
