name: Bundles

on:
  workflow_call:
    inputs:
      directory:
        description: The folder of the calling repository that holds miogate
        type: string
        default: .
      architectures:
        description: A JSON list of x86_64 and aarch64
        type: string
        default: '["x86_64", "aarch64"]'
  workflow_dispatch:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        architecture: ${{ fromJSON(inputs.architectures || '["x86_64", "aarch64"]') }}
    # The oldest runners, because a binary needs at least the C library that it was linked with.
    runs-on: ${{ matrix.architecture == 'aarch64' && 'ubuntu-22.04-arm' || 'ubuntu-22.04' }}
    timeout-minutes: 30
    env:
      PERF_DIR: ${{ inputs.directory || '.' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          submodules: true
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: '"$PERF_DIR"/tools/bundle.sh --out dist'
      - name: Try the bundle
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"/miogate-*
          sha256sum --check --quiet SHA256SUMS
          bin/miogate run --driver cpu --no-compare
      - uses: actions/upload-artifact@v4
        with:
          name: miogate-${{ matrix.architecture }}
          path: dist/
          if-no-files-found: error
          overwrite: true
