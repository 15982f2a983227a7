"""The ways in: they translate to and from the engine, and analyse nothing."""
