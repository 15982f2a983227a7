"""The language server behind `inplace-lint server`."""
