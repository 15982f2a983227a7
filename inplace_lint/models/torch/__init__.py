"""Ops, layers, optimizers, modes and DDP."""
