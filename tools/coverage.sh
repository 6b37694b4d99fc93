#!/usr/bin/env bash
# Prints the share of harness/src's lines that `cargo test` runs. With a revision, fails if that one's share is higher.
#   tools/coverage.sh [REVISION]
# Needs cargo-llvm-cov, jq, and rustup's llvm-tools or the variables LLVM_COV and LLVM_PROFDATA.
set -euo pipefail

# Percentage points. A few lines, such as a wait for a lock, run in some runs and not in others.
readonly SLACK=0.1

cd "$(dirname "$0")/.."
# Both trees share the dependencies' build. cargo-llvm-cov rebuilds this package each time.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

measure() (
    cd "$1"
    cargo llvm-cov --locked --json --summary-only --ignore-filename-regex 'tests\.rs$' --output-path "$work/summary.json" >&2
    jq -e '.data[0].totals.lines.percent * 100 | round / 100' "$work/summary.json"
)

shopt -s inherit_errexit
ours=$(measure .)
echo "Line coverage: $ours%"
[ $# -gt 0 ] || exit 0

mkdir "$work/base"
git archive "$1" | tar -xm -C "$work/base"
theirs=$(measure "$work/base")
echo "Line coverage of $1: $theirs%"
if jq -en "$ours < $theirs - $SLACK" >/dev/null; then
    echo "Coverage has dropped. \`cargo llvm-cov --open\` shows the lines that no test runs."
    exit 1
fi
