"""A real Kubernetes control plane, a simulated cloud and kubelets, and a witness. See docs/testing.md."""
