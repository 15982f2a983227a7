"""What torch and the frameworks above it do."""
