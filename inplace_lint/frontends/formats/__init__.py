"""The output formats of `inplace-lint check`. Each turns diagnostics into text."""
