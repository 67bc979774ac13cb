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

# Each example's lock holds on both processors. Emulation is slow, so two run at once, the week first.
holds() {
	local spec=${1%.lock} out
	shift
	out=$(mktemp -d -p "$work")
	"$@" run "$spec" --locked --out "$out" >"$out.log" 2>&1 || { cat "$out.log" && return 1; }
	echo "$(basename "$spec") holds with ${*//$work\//}"
}
export work
export -f holds
for runner in "$native" "qemu-aarch64 $arm"; do
	printf '%s\n' "$root"/specs/*.lock | sort -r | xargs -P 2 -I {} bash -c "holds \"\$1\" $runner" holds {}
done
