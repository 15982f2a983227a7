"""Finds in-place autograd bugs in PyTorch code without running it."""
