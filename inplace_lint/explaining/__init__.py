"""From a pasted error to the lines that could have caused it."""
