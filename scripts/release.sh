#!/usr/bin/env bash
# Builds release archives and their checksums:  scripts/release.sh VERSION [FOLDER]
# FOLDER is dist by default. Needs Go, git, tar, zip, and sha256sum or shasum.
set -euo pipefail
version=${1:?usage: scripts/release.sh VERSION [FOLDER]}
mkdir -p "${2:-dist}"
dist=$(cd "${2:-dist}" && pwd)
cd "$(dirname "$0")/.."
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

archives=()
for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64; do
	os=${target%/*}
	name=runner_${version}_${os}_${target#*/}
	mkdir "$staging/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=${target#*/} \
		go build -trimpath -ldflags "-s -w -X github.com/studyrunner/studyrunner/cli.release=$version" -o "$staging/$name/" ./cmd/runner
	git archive HEAD README.md CHANGELOG.md docs specs schemas/study.json | tar -x -C "$staging/$name"
	if [ "$os" = windows ]; then
		archives+=("$name.zip")
		rm -f "$dist/$name.zip"
		(cd "$staging" && zip -qr "$dist/$name.zip" "$name")
	else
		archives+=("$name.tar.gz")
		tar -czf "$dist/$name.tar.gz" -C "$staging" "$name"
	fi
done

cd "$dist"
if command -v sha256sum >/dev/null; then
	sha256sum "${archives[@]}" >SHA256SUMS
else
	shasum -a 256 "${archives[@]}" >SHA256SUMS
fi
cat SHA256SUMS
