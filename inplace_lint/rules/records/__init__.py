"""The text and examples of each rule, one module a family."""
