"""A stand-in for EKS: moto keeps the node groups, and the lab adds machines, time and the other APIs."""
