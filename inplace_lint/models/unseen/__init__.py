"""Objects whose class cannot be seen, and the conventional names that tell them apart."""
