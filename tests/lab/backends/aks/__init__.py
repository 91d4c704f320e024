"""A stand-in for AKS, after the typed models of Azure's Python client."""

from lab.backends.aks.api import Aks as Adapter

__all__ = ["Adapter"]
