"""Finds files, resolves imports by path, reads settings and caches results."""
