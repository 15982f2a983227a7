"""Lowers Python source, with libcst, to a small immutable tree."""
