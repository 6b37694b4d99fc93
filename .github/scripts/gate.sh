#!/usr/bin/env bash
# Runs the gate in a container, from the unpacked bundle that is the current folder, and exits with its verdict.
#   gate.sh IMAGE change|main|add|restart
# `add` and `restart` record a baseline. On main, ACCEPT_REASON accepts the run's slowdowns.
set -euo pipefail

image=$1 mode=$2
read -ra options <<<"$(bin/gpu-container-options)"

# Only a failure of the machine is tried again: exit 3, or Docker's own 125.
miogate() {
    local status
    for _ in 1 2 3; do
        [ "$1" != run ] || rm -rf run
        docker run --rm "${options[@]}" --user "$(id -u):$(id -g)" --volume "$PWD:$PWD" --workdir "$PWD" \
            --env GIT_COMMIT --env GIT_COMMIT_TIME --env RUNNER_NAME --env MIOGATE_DB "$image" bin/miogate "$@" && return
        status=$?
        [[ $status = 3 || $status = 125 ]] || break
    done
    return "$status"
}

case $mode in
    change) miogate run --require-baseline --out run ;;
    add) miogate baseline record --runs 5 --out run ;;
    restart) miogate baseline record --runs 5 --restart --out run ;;
    main)
        verdict=0
        miogate run --main --require-baseline --out run || verdict=$?
        [ "$verdict" -le 1 ] || exit "$verdict"
        if [ -n "${ACCEPT_REASON:-}" ]; then
            miogate baseline accept run --reason="$ACCEPT_REASON"
        else
            miogate baseline refresh run || exit $((verdict ? verdict : $?))
            exit "$verdict"
        fi
        ;;
    *) echo "gate.sh: unknown mode $mode" >&2; exit 2 ;;
esac
