#!/usr/bin/env bash
# Checks what users install, far from the checkout:  release_check.sh EMPTY_FOLDER
set -euo pipefail
work=$1
root=$(cd "$(dirname "$0")/.." && pwd)

"$root/scripts/release.sh" v0.0.0-ci "$work/dist"
(cd "$work/dist" && sha256sum --quiet --check SHA256SUMS)
for arch in amd64 arm64; do
	tar -xzf "$work/dist/runner_v0.0.0-ci_linux_$arch.tar.gz" -C "$work"
done
native=$work/runner_v0.0.0-ci_linux_amd64/runner
arm=$work/runner_v0.0.0-ci_linux_arm64/runner

git clone -q "file://$root" "$work/clone"
(cd "$work/clone" && GOBIN=$work/bin CGO_ENABLED=0 go install -trimpath ./cmd/runner)
rm -rf "$work/clone"

for runner in "$native" "$work/bin/runner"; do
	(cd "$(mktemp -d -p "$work")" && "$runner" version && "$runner" size --gpu h100 --save study.yaml && "$runner" run study.yaml)
done

# Each example's lock holds on both processors.
for lock in "$root"/specs/*.lock; do
	for runner in "$native" "qemu-aarch64 $arm"; do
		$runner run "${lock%.lock}" --locked --out "$(mktemp -d -p "$work")" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }
		echo "$(basename "$lock") holds with ${runner//$work\//}"
	done
done
