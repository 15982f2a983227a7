"""The models, the plants and the judge of `packages.py`."""
