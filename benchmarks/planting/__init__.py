"""Plants known bugs in library models, by `ast` rules that share no code with the linter."""
