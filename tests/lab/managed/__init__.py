"""What the stand-ins for AKS, GKE and Kapsule have in common."""
