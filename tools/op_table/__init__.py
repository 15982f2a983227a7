"""Measures what PyTorch's operations do to autograd, and writes the table the linter reads."""
