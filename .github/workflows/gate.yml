# The performance gate on a self-hosted GPU runner. docs/ci.md explains the repository variables.
name: Performance gate

on:
  pull_request:
  push:
    # The default branch must be among these.
    branches: [main, develop]
  workflow_dispatch:
    inputs:
      record:
        description: On main, record a baseline instead of gating
        type: choice
        options: ['no', add, restart]
      accept_reason:
        description: On main, accept this run's slowdowns for this reason
        type: string

permissions:
  contents: read

# Main's runs take turns, so that each refresh builds on the one before.
concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  bundle:
    # A fork's code never runs on the GPU runner.
    if: vars.PERF_RUNNER != '' && (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
    uses: ./.github/workflows/bundles.yml
    with:
      directory: ${{ vars.PERF_DIR || '.' }}
      architectures: '["x86_64"]'

  gate:
    needs: bundle
    runs-on: [self-hosted, '${{ vars.PERF_RUNNER }}']
    timeout-minutes: 600
    permissions:
      actions: read
      contents: read
      pull-requests: write
    env:
      PERF_DIR: ${{ vars.PERF_DIR || '.' }}
      MAIN: ${{ github.event.repository.default_branch }}
      MODE: ${{ github.ref != format('refs/heads/{0}', github.event.repository.default_branch) && 'change' || inputs.record != 'no' && inputs.record || 'main' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          submodules: true
          lfs: true
      - uses: actions/download-artifact@v5
        with:
          name: miogate-x86_64
          path: ${{ runner.temp }}/bundle
      - name: Unpack the bundle and fetch main's baselines
        id: fetch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir "$RUNNER_TEMP/gate"
          tar -xzf "$RUNNER_TEMP"/bundle/*.tar.gz --strip-components=1 -C "$RUNNER_TEMP/gate"
          .github/scripts/fetch-baselines.sh "$MAIN" "$RUNNER_TEMP/gate/baselines"
      - name: Pull or build the image
        id: image
        env:
          INSTALL_MIOPEN: ${{ vars.INSTALL_MIOPEN }}
          MIOPEN_DIR: ${{ vars.MIOPEN_DIR }}
          MIOPEN_DOCKER_IMAGE_URL: ${{ vars.MIOPEN_DOCKER_IMAGE_URL }}
          PERF_BASE_IMAGE: ${{ vars.PERF_BASE_IMAGE }}
          PERF_GPU_ARCHS: ${{ vars.PERF_GPU_ARCHS }}
        run: |
          image=$("$PERF_DIR"/tools/image.sh)
          echo "name=$image" >>"$GITHUB_OUTPUT"
      - name: Gate
        env:
          IMAGE: ${{ steps.image.outputs.name }}
          ACCEPT_REASON: ${{ inputs.accept_reason }}
          MIOGATE_DB: ${{ secrets.MIOGATE_DB }}
        run: |
          GIT_COMMIT=$(git rev-parse HEAD) GIT_COMMIT_TIME=$(git log -1 --format=%ct)
          export GIT_COMMIT GIT_COMMIT_TIME
          cd "$RUNNER_TEMP/gate"
          "$GITHUB_WORKSPACE"/.github/scripts/gate.sh "$IMAGE" "$MODE"
      - name: Keep main's baselines, also after a red run
        if: ${{ !cancelled() && env.MODE != 'change' && steps.fetch.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: baselines
          path: ${{ runner.temp }}/gate/baselines/
          overwrite: true
      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/gate/run/
          if-no-files-found: ignore
          overwrite: true
      - name: Show the summary
        if: ${{ !cancelled() && (env.MODE == 'change' || env.MODE == 'main') }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          # Without this line, the comment would go on showing the verdict of an earlier push.
          cat "$RUNNER_TEMP/gate/run/summary.md" >>"$GITHUB_STEP_SUMMARY" ||
            echo 'The performance gate reached no verdict.' >>"$GITHUB_STEP_SUMMARY"
          printf '\n[Log and full report](%s)\n' "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" >>"$GITHUB_STEP_SUMMARY"
          [ -z "$NUMBER" ] || .github/scripts/comment.sh "$NUMBER" "$GITHUB_STEP_SUMMARY"
