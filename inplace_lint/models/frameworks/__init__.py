"""The frameworks built on torch, one file each."""
