#!/usr/bin/env bash
# Installs what the build, the tests and the demo need, and links it into .tools/.
# Usage: tools.sh [debian] [python] [conda] [terraform] [pulumi] [prometheus] [egoscale]     (the default: all of these)
#        tools.sh [static_curl]     (for `make dist`)
#        tools.sh [tidy] [actionlint]     (for `make lint`)
#        tools.sh [clang] [oldest_pulumi] [releases] [argo_rollouts]     (for `make test-all`)
#        tools.sh [vendors_providers] [cluster_api] [signing] [tfplugindocs]     (for `make test-all` too)
#        tools.sh [older_kubernetes] [newest_kubernetes]     (for `make test-older` and `make test-newest`)
#        tools.sh [real_nodes]     (for `make test-real` and `make demo-real`, after conda)
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/safenodepool
bin=$root/.tools/bin

conda_packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 opentofu=1.11.5)
conda_programs=(etcd kube-apiserver kube-controller-manager kube-scheduler kubectl kubelet kube-proxy tofu)
go_version=1.26.6
terraform_version=1.15.5
# From 22 on, clang-tidy does not search system headers, which made up most of its time.
tidy_version=22.1.0
# 3.280 builds too, but prints this YAML host's Go stack under every error.
pulumi_version=3.277.0
pulumi_yaml_version=1.38.3
oldest_pulumi_version=3.125.0
oldest_pulumi_yaml_version=1.11.1
actionlint_version=1.7.12
argo_rollouts_version=1.9.2
traefik_version=3.7.1
egoscale_version=3.1.65
karpenter_version=1.12.1
cluster_api_version=1.13.6
vendors_providers=(aws-6.46.0 azurerm-4.74.0 google-7.33.0)
tfplugindocs_version=0.25.0
older_kubernetes_versions=(1.29.4 1.32.3)
newest_kubernetes_version=1.37.2
# Each release's commit. tests/lab/releases.py lists the same versions.
releases=(0.1=4e7ee68 0.1-steering=135a1cf)

say() { echo "tools: $*" >&2; }

need() {
  command -v "$1" >/dev/null && return
  say "$1 is not on PATH. It is needed to $2. Install it, then run 'make tools' again."
  exit 1
}

digest() { sha256sum | cut -c1-12; }

# cached DIR FUNCTION: has FUNCTION fill DIR, once. The stamp is written last, so an interrupted
# install starts over; the lock lets several checkouts share the cache.
cached() {
  local dir=$1 fill=$2
  [[ -e $dir/.complete ]] && return
  (
    flock 9
    [[ -e $dir/.complete ]] && exit
    rm -rf "$dir"
    "$fill" "$dir"
    touch "$dir/.complete"
  ) 9>"$dir.lock"
}

link() { [[ $(readlink "$2") == "$1" ]] || ln -sfn "$1" "$2"; }

apt_install() {
  need dpkg-query "install the libraries in scripts/debian-packages.txt (Debian 12)"
  local wanted=("$@") installed missing apt
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(echo "$installed"))
  ((${#missing[@]})) || return 0

  say "installing Debian packages: ${missing[*]}"
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=900)
  if ((EUID != 0)); then
    need sudo "install Debian packages"
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

setup_debian() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian, so bring the libraries yourself: see docs/getting-started.md"
    return
  fi
  local packages
  mapfile -t packages <"$root/scripts/debian-packages.txt"
  apt_install "${packages[@]}"
}

# Unpacked, not installed: the package would start a server that listens on every address.
fill_prometheus() {
  need apt-get "fetch Debian's Prometheus for the tests of rollout.checks"
  mkdir -p "$1/lists/partial"
  local apt=(apt-get -qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o APT::Sandbox::User="$(id -un)")
  (cd "$1" && "${apt[@]}" update && "${apt[@]}" download prometheus && dpkg-deb -x prometheus_*.deb .)
  rm -rf "$1/lists" "$1"/*.deb "$1"/*.bin
}

setup_prometheus() {
  cached "$cache/prometheus" fill_prometheus
  link "$cache/prometheus/usr/bin/prometheus" "$bin/prometheus"
}

setup_signing() { apt_install gpg gpg-agent iproute2; }

setup_clang() { apt_install clang-19 libclang-rt-19-dev; }

fill_python() {
  need python3 "run the lab and the tests"
  say "creating the Python environment"
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$root/tests/requirements.txt"
}

setup_python() {
  local dir
  dir=$cache/venv-$(digest <"$root/tests/requirements.txt")
  cached "$dir" fill_python
  link "$dir" "$root/.tools/venv"
}

# conda_create DIR PACKAGE...
conda_create() {
  need micromamba "install ${*:2} from conda-forge"
  say "installing from conda-forge: ${*:2}"
  micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$1" \
    --override-channels --channel conda-forge "${@:2}"
}

fill_go() { conda_create "$1" "go-nocgo=${go_version%.*}"; }

# need_go PURPOSE
need_go() {
  command -v go >/dev/null && return
  say "Go is needed to $1"
  cached "$cache/go-$go_version" fill_go
  # conda-forge's may be a patch behind. It then fetches this one from the module proxy.
  export PATH=$cache/go-$go_version/bin:$PATH GOTOOLCHAIN=go$go_version
}

fill_conda() { conda_create "$1" "${conda_packages[@]}"; }

setup_conda() {
  local dir program
  dir=$cache/conda-$(digest <<<"${conda_packages[*]}")
  cached "$dir" fill_conda
  for program in "${conda_programs[@]}"; do link "$dir/bin/$program" "$bin/$program"; done
}

fill_terraform() { conda_create "$1" "terraform=$terraform_version"; }

setup_terraform() {
  cached "$cache/terraform-$terraform_version" fill_terraform
  link "$cache/terraform-$terraform_version/bin/terraform" "$bin/terraform"
}

fill_tidy() { conda_create "$1" "clang-tools=$tidy_version" "clang-${tidy_version%%.*}=$tidy_version"; }

setup_tidy() {
  cached "$cache/clang-tidy-$tidy_version" fill_tidy
  link "$cache/clang-tidy-$tidy_version/bin/clang-tidy" "$bin/clang-tidy"
}

fill_actionlint() { conda_create "$1" "actionlint=$actionlint_version"; }

setup_actionlint() {
  cached "$cache/actionlint-$actionlint_version" fill_actionlint
  link "$cache/actionlint-$actionlint_version/bin/actionlint" "$bin/actionlint"
}

# `go install` refuses the CLI, whose go.mod has replace lines, hence a wrapper module. One module
# for both programs compiles their common packages once; no inlining or debug data cuts the rest.
fill_pulumi() {
  need_go "build the Pulumi CLI and its YAML host"
  say "building Pulumi $pulumi_version and its YAML host (once; takes several minutes)"
  local pulumi=github.com/pulumi/pulumi yaml=github.com/pulumi/pulumi-yaml
  mkdir -p "$1/module" "$1/bin"
  cd "$1/module"
  export CGO_ENABLED=0 GOWORK=off GOGC=400
  go mod init tools 2>/dev/null
  go mod edit -require "$pulumi/pkg/v3@v$pulumi_version" -require "$pulumi/sdk/v3@v$pulumi_version" \
    -require "$yaml@v$pulumi_yaml_version"
  go build -mod=mod -o "$1/bin/" -gcflags='all=-l -dwarf=false' \
    -ldflags="-s -w -X $pulumi/sdk/v3/go/common/version.Version=v$pulumi_version
      -X $yaml/pkg/version.Version=v$pulumi_yaml_version" \
    "$pulumi/pkg/v3/cmd/pulumi" "$yaml/cmd/pulumi-language-yaml" 2> >(grep -v '^go: downloading' >&2)
}

# Prints the folder of a Pulumi on PATH that has its YAML host beside it.
users_pulumi() {
  local found dir
  while read -r found; do
    [[ $found == */.tools/bin/pulumi ]] && continue
    dir=$(dirname "$(readlink -f "$found")")
    [[ -x $dir/pulumi && -x $dir/pulumi-language-yaml ]] && echo "$dir" && return
  done < <(type -ap pulumi)
  return 1
}

setup_pulumi() {
  local dir
  if ! dir=$(users_pulumi); then
    cached "$cache/pulumi-$pulumi_version-yaml-$pulumi_yaml_version" fill_pulumi
    dir=$cache/pulumi-$pulumi_version-yaml-$pulumi_yaml_version/bin
  fi
  link "$dir/pulumi" "$bin/pulumi"
  link "$dir/pulumi-language-yaml" "$bin/pulumi-language-yaml"
}

fill_oldest_pulumi() {
  need_go "build the oldest Pulumi's YAML host"
  conda_create "$1" "pulumi-core=$oldest_pulumi_version"
  say "building the YAML host $oldest_pulumi_yaml_version (once; takes a few minutes)"
  local yaml=github.com/pulumi/pulumi-yaml
  GOBIN=$1/bin CGO_ENABLED=0 GOWORK=off GOGC=400 go install -gcflags='all=-l -dwarf=false' \
    -ldflags="-s -w -X $yaml/pkg/version.Version=v$oldest_pulumi_yaml_version" \
    "$yaml/cmd/pulumi-language-yaml@v$oldest_pulumi_yaml_version" 2> >(grep -v '^go: downloading' >&2)
}

setup_oldest_pulumi() {
  local dir=$cache/pulumi-$oldest_pulumi_version-yaml-$oldest_pulumi_yaml_version
  cached "$dir" fill_oldest_pulumi
  link "$dir/bin" "$root/.tools/oldest-pulumi"
}

# Its go.mod has replace lines too, so it is built in its own module's folder.
fill_argo_rollouts() {
  need_go "build the Argo Rollouts controller"
  say "building Argo Rollouts $argo_rollouts_version (once; takes several minutes)"
  local module=github.com/argoproj/argo-rollouts@v$argo_rollouts_version
  export CGO_ENABLED=0 GOWORK=off GOGC=400
  go mod download "$module"
  cd "$(go env GOMODCACHE)/$module"
  go build -o "$1/" -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' ./cmd/rollouts-controller \
    2> >(grep -v '^go: downloading' >&2)
  install -D -m 644 -t "$1/crds" manifests/crds/*-crd.yaml
}

setup_argo_rollouts() {
  cached "$cache/argo-rollouts-$argo_rollouts_version" fill_argo_rollouts
  link "$cache/argo-rollouts-$argo_rollouts_version" "$root/.tools/argo-rollouts"
}

# Exoscale's Go client is newer than the OpenAPI document in its Python client.
fill_egoscale() {
  need_go "fetch Exoscale's Go client, which the stand-in takes newer fields from"
  local module=github.com/exoscale/egoscale/v3@v$egoscale_version
  GOWORK=off go mod download "$module"
  install -D -m 644 -t "$1" "$(go env GOMODCACHE)/$module"/{schemas,operations}.go
}

setup_egoscale() {
  cached "$cache/egoscale-$egoscale_version" fill_egoscale
  link "$cache/egoscale-$egoscale_version" "$root/.tools/egoscale"
}

fill_cluster_api() {
  need_go "build Cluster API's controllers"
  say "building Cluster API $cluster_api_version (once; takes several minutes)"
  local module=sigs.k8s.io/cluster-api@v$cluster_api_version part
  export CGO_ENABLED=0 GOWORK=off GOGC=400
  go mod download "$module"
  cd "$(go env GOMODCACHE)/$module"
  for part in core=. bootstrap=./bootstrap/kubeadm; do
    go build -o "$1/${part%=*}/manager" -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' "${part#*=}" \
      2> >(grep -v '^go: downloading' >&2)
    install -D -m 644 -t "$1/${part%=*}/crds" "${part#*=}"/config/crd/bases/*.yaml
    install -m 644 "${part#*=}/config/webhook/manifests.yaml" "$1/${part%=*}/webhooks.yaml"
  done
}

setup_cluster_api() {
  apt_install iproute2
  cached "$cache/cluster-api-$cluster_api_version" fill_cluster_api
  link "$cache/cluster-api-$cluster_api_version" "$root/.tools/cluster-api"
}

fill_karpenter() {
  need_go "build Karpenter, a peer in the benchmarks"
  say "building Karpenter $karpenter_version (once; takes several minutes)"
  local module=sigs.k8s.io/karpenter@v$karpenter_version
  export CGO_ENABLED=0 GOWORK=off GOGC=400
  go mod download "$module"
  cd "$(go env GOMODCACHE)/$module"
  go build -o "$1/karpenter" -gcflags='all=-dwarf=false' -ldflags='-s -w' ./kwok 2> >(grep -v '^go: downloading' >&2)
  install -D -m 644 -t "$1/crds" pkg/apis/crds/*.yaml kwok/apis/crds/*.yaml
}

setup_karpenter() {
  apt_install iproute2
  cached "$cache/karpenter-$karpenter_version" fill_karpenter
  link "$cache/karpenter-$karpenter_version" "$root/.tools/karpenter"
}

fill_vendors_provider() { conda_create "$1" "$(basename "${1%-*}")=${1##*-}"; }

setup_vendors_providers() {
  apt_install iproute2
  local provider dir
  for provider in "${vendors_providers[@]}"; do
    dir=$cache/terraform-provider-$provider
    cached "$dir" fill_vendors_provider
    link "$(dirname "$(find "$dir" -type f -name 'terraform-provider-*_v*')")" "$root/.tools/${provider%-*}-provider"
  done
}

fill_tfplugindocs() {
  need_go "build tfplugindocs, which checks the pages for Terraform's registry"
  GOBIN=$1 CGO_ENABLED=0 GOWORK=off go install -gcflags='all=-l -dwarf=false' \
    "github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v$tfplugindocs_version" \
    2> >(grep -v '^go: downloading' >&2)
}

setup_tfplugindocs() {
  cached "$cache/tfplugindocs-$tfplugindocs_version" fill_tfplugindocs
  link "$cache/tfplugindocs-$tfplugindocs_version/tfplugindocs" "$bin/tfplugindocs"
}

fill_older_kubernetes() { conda_create "$1" "kubernetes-server=${1##*-}"; }

setup_older_kubernetes() {
  local version
  for version in "${older_kubernetes_versions[@]}"; do
    cached "$cache/kubernetes-$version" fill_older_kubernetes
    link "$cache/kubernetes-$version/bin" "$root/.tools/kubernetes-${version%.*}"
  done
}

# conda-forge has no build of it. Its go.mod finds the staged modules in its own repository, so a wrapper
# module takes their published versions.
fill_newest_kubernetes() {
  need_go "build the control plane of Kubernetes $newest_kubernetes_version"
  say "building Kubernetes $newest_kubernetes_version (once; takes several minutes)"
  local version=$newest_kubernetes_version module=k8s.io/kubernetes staged minor stamp=k8s.io/component-base/version
  minor=$(cut -d. -f2 <<<"$version")
  mkdir -p "$1/module" "$1/bin"
  cd "$1/module"
  export CGO_ENABLED=0 GOWORK=off GOGC=400
  go mod init tools 2>/dev/null
  for staged in $(awk '$3 ~ /^\.\/staging/ { print $1 }' "$(go list -m -f '{{.GoMod}}' "$module@v$version")"); do
    go mod edit -replace "$staged=$staged@v0.${version#1.}"
  done
  go mod edit -require "$module@v$version"
  go build -mod=mod -o "$1/bin/" -gcflags='all=-l -dwarf=false' \
    -ldflags="-s -w -X $stamp.gitVersion=v$version -X $stamp.gitMajor=1 -X $stamp.gitMinor=$minor" \
    "$module"/cmd/kube-{apiserver,controller-manager,scheduler} 2> >(grep -v '^go: downloading' >&2)
}

setup_newest_kubernetes() {
  cached "$cache/kubernetes-$newest_kubernetes_version" fill_newest_kubernetes
  link "$cache/kubernetes-$newest_kubernetes_version/bin" "$root/.tools/kubernetes-${newest_kubernetes_version%.*}"
}

# Debian's own libcurl needs Kerberos, of which there is no static library. This is the same source, with
# Debian's security patches, for HTTP alone. c-ares resolves names, since a static glibc would load the
# host's resolver modules.
fill_static_curl() {
  say "building a static libcurl from Debian's source (once; takes a minute)"
  mkdir -p "$1/work/lists/partial"
  cd "$1/work"
  sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >source.sources
  local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)"
    -o "Dir::Etc::SourceList=$PWD/source.sources" -o Dir::Etc::SourceParts=-)
  "${apt[@]}" update
  "${apt[@]}" source --download-only curl
  dpkg-source --no-check --extract curl_*.dsc source >/dev/null
  cmake -S source -B build -G Ninja --log-level=ERROR -Wno-dev -DCMAKE_C_FLAGS=-O1 -DBUILD_SHARED_LIBS=OFF \
    -DBUILD_CURL_EXE=OFF -DHTTP_ONLY=ON -DENABLE_ARES=ON -DUSE_NGHTTP2=ON -DUSE_LIBIDN2=OFF \
    -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF -DCURL_CA_PATH=none >/dev/null
  ninja -C build --quiet -j "$(getconf _NPROCESSORS_ONLN)" libcurl
  mv build/lib/libcurl.a "$1"
  cd "$1" && rm -rf work
}

setup_static_curl() {
  apt_install dpkg-dev libnghttp2-dev libc-ares-dev zlib1g-dev
  local dir
  dir=$cache/static-curl-$(dpkg-query -W -f '${Version}' libcurl4)
  cached "$dir" fill_static_curl
  link "$dir" "$root/.tools/static-curl"
}

fill_guest() {
  need_go "build the server that the real nodes' pods run"
  say "building the disk of the lab's real nodes (once; takes a few minutes)"
  conda_create "$1/traefik" "traefik=$traefik_version"
  "$root/tests/lab/real/guest/build.sh" "$1" "$bin" "$1/traefik/bin/traefik"
  rm -rf "$1/traefik"
}

setup_real_nodes() {
  apt_install qemu-system-x86 haproxy nftables iproute2 e2fsprogs kmod
  local dir
  dir=$cache/guest-$(cat "$root"/tests/lab/real/guest/* - <<<"${conda_packages[*]} $traefik_version" | digest)
  cached "$dir" fill_guest
  link "$dir" "$root/.tools/guest"
}

# Builds the commit that the folder is named after.
fill_release() {
  local commit=${1##*-}
  say "building the release $commit (once; takes several minutes)"
  mkdir -p "$1/source"
  if ! git -C "$root" archive "$commit" | tar -x -C "$1/source"; then
    say "this clone lacks commit $commit. Run 'git fetch --unshallow', then try again."
    exit 1
  fi
  # Not optimised: the tests need only what it stores, and so it compiles three times as fast.
  # 135a1cf has two types named Outcome. Unless their code is inlined, the linker mixes them up.
  find "$1"/source/provider/{plan,rollout} -type f -exec sed -i 's/\bOutcome\b/ActionOutcome/g' {} +
  cmake -S "$1/source" -B "$1/source/build" -G Ninja --log-level=WARNING
  ninja -C "$1/source/build" -j "$(getconf _NPROCESSORS_ONLN)"
  mv "$1/source/build/bin" "$1/bin"
  rm -rf "$1/source"
}

setup_releases() {
  local release
  mkdir -p "$root/.tools/releases"
  for release in "${releases[@]}"; do
    cached "$cache/release-${release#*=}" fill_release
    link "$cache/release-${release#*=}/bin" "$root/.tools/releases/${release%=*}"
  done
}

(($#)) || set -- debian python conda terraform pulumi prometheus egoscale
mkdir -p "$cache" "$bin"
number=0
for part; do
  number=$((number + 1))
  (($# == 1)) || say "[$number/$#] $part"
  declare -F "setup_$part" >/dev/null || { say "unknown part '$part'"; exit 2; }
  "setup_$part"
done
