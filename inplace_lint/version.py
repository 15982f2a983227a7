"""The release number, which packaging reads too."""

VERSION = "0.2.0"
