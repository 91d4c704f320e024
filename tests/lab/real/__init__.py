"""Real nodes: QEMU guests with a kubelet and containerd, kube-proxy, HAProxy and TCP traffic."""
