#!/bin/sh
# Rewrites the generated files: the schemas, the parsed built-in profile, docs/kinds.md and the examples' locks.
set -e
cd "$(dirname "$0")/.."
export UPDATE=1
go test ./internal/serving/fleet ./internal/serving/timing -run Generated
go test ./cli -run 'Generated|Locks'
