# syntax=docker/dockerfile:1
# The container that the gate runs in. tools/image.sh builds it; the context is MIOpen's source folder.
ARG BASE_IMAGE=rocm/dev-ubuntu-22.04:6.4.3-complete

# INSTALL_MIOPEN=OFF: the MIOpen that came with ROCm.
FROM ${BASE_IMAGE} AS packaged
ENV ROCM_PATH=/opt/rocm
RUN /opt/rocm/bin/MIOpenDriver --version

# INSTALL_MIOPEN=ON: the MIOpen of the checkout, in a prefix of its own so that no packaged file can stand in for it.
FROM ${BASE_IMAGE} AS built
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        build-essential bzip2 ca-certificates git half pkg-config python3-pip rocm-cmake rocm-llvm-dev \
    && rm -rf /var/lib/apt/lists/* \
    && pip3 install --no-cache-dir cmake==3.27.5 sccache==0.16.0
# `sccache` or nothing. Without a Redis server, its cache is the mount below.
ARG CMAKE_CXX_COMPILER_LAUNCHER
ARG SCCACHE_REDIS
ARG CXX=/opt/rocm/llvm/bin/clang++
ARG GPU_ARCHS="gfx90a;gfx942"
WORKDIR /src

# The dependencies take far longer than MIOpen, so they have a layer that most changes leave alone.
COPY install_deps.cmake requirements.txt ./
RUN --mount=type=cache,target=/root/.cache/sccache \
    cmake -P install_deps.cmake --prefix /opt/miopen-deps -DGPU_ARCHS="${GPU_ARCHS}"

RUN --mount=type=bind,target=/src,rw --mount=type=cache,target=/root/.cache/sccache \
    cmake -S . -B /tmp/build -DCMAKE_BUILD_TYPE=Release -DMIOPEN_BACKEND=HIP -DBUILD_DEV=Off -DBUILD_TESTING=Off \
        -DCMAKE_PREFIX_PATH="/opt/miopen-deps;/opt/rocm" -DCMAKE_INSTALL_PREFIX=/opt/miopen \
    && cmake --build /tmp/build --parallel "$(nproc)" --target install \
    && rm -rf /tmp/build
ENV MIOGATE_ROCM=/opt/miopen LD_LIBRARY_PATH=/opt/miopen/lib:/opt/miopen-deps/lib:/opt/rocm/lib
RUN /opt/miopen/bin/MIOpenDriver --version
