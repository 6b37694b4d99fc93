#!/usr/bin/env bash
# Prints the name of the container image for this checkout, after pulling it or else building and pushing it.
#   MIOPEN_DOCKER_IMAGE_URL  the repository to pull from and push to; without it the image stays on this machine
#   INSTALL_MIOPEN           ON (default) builds the MIOpen in MIOPEN_DIR (default .); OFF uses the base image's
#   PERF_BASE_IMAGE          the ROCm image to start from, in place of the Dockerfile's
#   PERF_GPU_ARCHS           what MIOpen's dependencies are built for, in place of the Dockerfile's list
#   USE_SCCACHE_DOCKER       true (default) compiles through sccache; MIOPEN_SCCACHE is its Redis HOST:PORT
set -euo pipefail

die() { echo "image.sh: $*" >&2; exit 2; }

dockerfile=$(cd "$(dirname "$0")/.." && pwd)/Dockerfile
# The options that change what the image holds, and so its tag.
inputs=()
[ -z "${PERF_BASE_IMAGE:-}" ] || inputs+=("--build-arg=BASE_IMAGE=$PERF_BASE_IMAGE")
case ${INSTALL_MIOPEN:-ON} in
    ON)
        context=${MIOPEN_DIR:-.}
        [ -f "$context/install_deps.cmake" ] ||
            die "$context is not MIOpen's source; set MIOPEN_DIR, or INSTALL_MIOPEN=OFF to time the base image's MIOpen"
        git -C "$context" diff --quiet --ignore-submodules HEAD -- . ||
            die "$context has uncommitted changes, which the tag would not reflect; commit them"
        source_tree=$(git -C "$context" rev-parse HEAD:./)
        inputs+=(--target=built)
        [ -z "${PERF_GPU_ARCHS:-}" ] || inputs+=("--build-arg=GPU_ARCHS=$PERF_GPU_ARCHS")
        ;;
    OFF)
        context=$(dirname "$dockerfile")/tools source_tree=
        inputs+=(--target=packaged)
        ;;
    *) die "INSTALL_MIOPEN must be ON or OFF" ;;
esac
hash=$({ cat "$dockerfile" "$dockerfile.dockerignore"; printf '%s\n' "${inputs[@]}" "$source_tree"; } | sha256sum)
registry=${MIOPEN_DOCKER_IMAGE_URL:-}
image=${registry:-miogate-rocm}:perf-${hash:0:16}

caching=()
if [ "${USE_SCCACHE_DOCKER:-true}" = true ]; then
    caching+=(--build-arg=CMAKE_CXX_COMPILER_LAUNCHER=sccache)
    [ -z "${MIOPEN_SCCACHE:-}" ] || caching+=("--build-arg=SCCACHE_REDIS=redis://$MIOPEN_SCCACHE")
fi
build() { DOCKER_BUILDKIT=1 docker build --file "$dockerfile" --tag "$image" "${inputs[@]}" "${caching[@]}" -- "$context"; }

if [ -z "$registry" ]; then
    docker image inspect "$image" >/dev/null 2>&1 || build
elif ! docker pull "$image"; then
    build
    docker push "$image"
fi >&2
echo "$image"
