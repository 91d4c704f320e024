# A tag vX.Y.Z builds the archives of all platforms into a draft release. docs/architecture.md has the steps.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends make
      - run: make unit dist REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  macos:
    strategy:
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: microsoft/vcpkg
          ref: "2025.06.13"
          path: vcpkg
      - run: brew install ninja pkgconf && vcpkg/bootstrap-vcpkg.sh -disableMetrics
      - run: make unit dist VCPKG="$PWD/vcpkg" REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Checksums of all platforms, signed if the repository has a key
        env:
          SIGNING_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
        run: |
          sums="terraform-provider-safenodepool_${GITHUB_REF_NAME#v}_SHA256SUMS"
          if [[ ! -e $sums ]]; then
            echo "The tag $GITHUB_REF_NAME is not the version in CMakeLists.txt." >&2
            exit 1
          fi
          sha256sum -- *.zip *.json >"$sums"
          sha256sum -- *.tar.gz >"${sums#terraform-provider-}"
          if [[ -n $SIGNING_KEY ]]; then
            gpg --batch --import <<<"$SIGNING_KEY"
            for file in ./*_SHA256SUMS; do gpg --batch --detach-sign "$file"; done
          fi
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- *.*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
