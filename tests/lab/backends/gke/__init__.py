"""A stand-in for GKE, after Google's discovery documents."""

from lab.backends.gke.api import Gke as Adapter

__all__ = ["Adapter"]
