"""Finds the places where a file can start running, and runs each."""
