#!/usr/bin/env bash
# Builds the kernel and the disk that all guests share, from Debian's packages.
# Usage: build.sh OUTPUT_FOLDER FOLDER_WITH_KUBELET_AND_ETCD TRAEFIK
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
out=$1 programs=$2 traefik=$3
disk=$out/root
PATH=$PATH:/usr/sbin:/sbin
mkdir -p "$out"/{packages,image/layer} "$disk"/{busybox,dev,opt,proc,run,sys,tmp,etc/containerd,usr/local/bin,var/log}

cd "$out/packages"
kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2 }')
mapfile -t packages < <(
  apt-cache depends --recurse --important containerd containernetworking-plugins kmod mount nftables |
    grep '^[a-z]'
)
apt-get -qq download "$kernel" busybox-static "${packages[@]}"
for package in *.deb; do dpkg -x "$package" "$disk"; done
mv "$disk"/boot/vmlinuz-* "$out/kernel"
depmod -b "$disk" "${kernel#linux-image-}"

cd "$out/image"
CGO_ENABLED=0 GOWORK=off go build -ldflags='-s -w' -o layer/server "$here/server.go"
# The programs of /opt run in this image too, and Traefik needs the C library.
(cd "$disk" && cp -L --parents lib64/ld-linux-x86-64.so.2 lib/x86_64-linux-gnu/lib{c.so.6,dl.so.2,pthread.so.0,resolv.so.2} \
  "$out/image/layer")
tar -cf layer.tar -C layer .
cat >config.json <<END
{"architecture": "amd64", "os": "linux", "config": {"Entrypoint": ["/server"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -d' ' -f1)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["example.test/server:1"], "Layers": ["layer.tar"]}]' >manifest.json
tar -cf "$disk/image.tar" manifest.json config.json layer.tar

cat >"$disk/etc/containerd/config.toml" <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "example.test/server:1"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
END
echo 'root:x:0:0::/:/bin/sh' >"$disk/etc/passwd"
echo '127.0.0.1 localhost' >"$disk/etc/hosts"
touch "$disk/etc/resolv.conf"
ln -sfn ../run "$disk/var/run"
install "$programs/kubelet" "$programs/kube-proxy" "$disk/usr/local/bin/"
install "$programs/etcd" "$traefik" "$disk/opt/"
install -D "$here/disk" "$disk/usr/libexec/kubernetes/kubelet-plugins/volume/exec/lab~disk/disk"
install "$here/init" "$disk/init"
mkfs.ext4 -q -d "$disk" "$out/disk" 2G
rm -rf "$disk" "$out/packages" "$out/image"
