"""Reads what a project asks of torch, in the formats of pip, Poetry, conda and their like."""
