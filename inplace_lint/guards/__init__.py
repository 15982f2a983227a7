"""The conditions under which something happens, and whether one of them makes a bug."""

from .algebra import Guards
from .diagrams import FALSE, TRUE, Guard

__all__ = ["FALSE", "TRUE", "Guard", "Guards"]
