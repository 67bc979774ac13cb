#!/bin/sh
# Rewrites the generated files: the schemas, docs/kinds.md and the examples' locks.
set -e
cd "$(dirname "$0")/.."
export UPDATE=1
go test ./internal/serving/fleet -run Generated
go test ./cli -run 'Generated|Locks'
