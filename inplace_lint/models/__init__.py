"""What Python's builtins, torch and the frameworks above it do."""
