"""The rules, and how a hazard becomes a finding."""
