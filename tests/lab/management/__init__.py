"""Simulated Cluster API and HyperShift controllers, which work through a real API server."""
