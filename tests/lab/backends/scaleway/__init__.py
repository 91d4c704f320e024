"""A stand-in for Kapsule, which a test holds against recordings of the real one."""

from lab.backends.scaleway.api import Kapsule as Adapter

__all__ = ["Adapter"]
