#!/usr/bin/env bash
# Downloads the newest baselines that a branch of this repository uploaded, whether its run was green or red.
#   fetch-baselines.sh BRANCH DIR
# They replace those in DIR, target by target.
set -euo pipefail

# A fork can name its own branch `main`, so the repository is checked too.
run=$(gh api --paginate "repos/$GITHUB_REPOSITORY/actions/artifacts?name=baselines&per_page=100" |
    jq -rs --arg branch "$1" '[.[].artifacts[] | select(.expired | not)
        | select(.workflow_run | .head_branch == $branch and .head_repository_id == .repository_id)]
        | max_by(.created_at) | .workflow_run.id // empty')
if [ -n "$run" ]; then
    archived=$(mktemp -d)
    trap 'rm -rf "$archived"' EXIT
    gh run download "$run" --repo "$GITHUB_REPOSITORY" --name baselines --dir "$archived"
    for target in "$archived"/*; do
        rm -rf "${2:?}/$(basename "$target")"
        mv "$target" "$2/"
    done
else
    echo "$1 has uploaded no baselines, so only those in git are used"
fi
