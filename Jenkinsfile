// The performance gate, for a multibranch job. docs/ci.md explains the set-up and the settings read from `env`.
// Every shell script here is a constant. Parameters and names reach it only as environment variables.

def mainBranch = env.MIOPEN_GOLDEN_PERF_BRANCH ?: 'main'
def onMain = env.BRANCH_NAME == mainBranch && !env.CHANGE_ID

properties([
    // Main's builds take turns, so that each refresh builds on the archive of the one before.
    disableConcurrentBuilds(abortPrevious: !onMain),
    copyArtifactPermission('*'),
    buildDiscarder(logRotator(numToKeepStr: '200')),
    parameters([
        string(name: 'GPU_LABELS', defaultValue: 'gfx90a', description: 'Node labels, comma-separated, one for each target'),
        booleanParam(name: 'COMPARE_TO_BASE', defaultValue: true, description: 'Judge the times against the baseline'),
        booleanParam(name: 'PERF_TEST_FP32', defaultValue: true, description: 'Run the FP32 suites'),
        booleanParam(name: 'PERF_TEST_FP16', defaultValue: true, description: 'Run the FP16 suites'),
        booleanParam(name: 'PERF_TEST_ARCHIVE', defaultValue: true, description: 'Archive the results, and on main the baseline'),
        string(name: 'PERF_TEST_OVERRIDE', defaultValue: '', description: 'NAME=VALUE for the driver, comma-separated'),
        choice(name: 'INSTALL_MIOPEN', choices: ['ON', 'OFF'], description: 'ON builds MIOpen into the image; OFF times the image\'s own'),
        booleanParam(name: 'USE_SCCACHE_DOCKER', defaultValue: true, description: 'Compile through sccache in the image'),
        string(name: 'ACCEPT_REASON', defaultValue: '', description: 'Main only: accept this run\'s slowdowns, for this reason'),
        string(name: 'ACCEPT_ONLY', defaultValue: '', description: 'Accept only the suites and problems that match this filter'),
        choice(name: 'RECORD_BASELINE', choices: ['no', 'add', 'restart'], description: 'Main only: record a baseline instead of gating'),
        string(name: 'TUNE_LABEL', defaultValue: '', description: 'Main only: tune under this label and promote, instead of gating'),
    ]),
])

def labels = params.GPU_LABELS.tokenize(',').collect { it.trim() }.findAll { it }.unique()
def recording = params.RECORD_BASELINE != 'no', gating = !recording && !params.TUNE_LABEL
// An experiment on main must not become what every other branch is compared with.
def mayWrite = onMain && params.PERF_TEST_ARCHIVE && params.COMPARE_TO_BASE && !params.PERF_TEST_OVERRIDE
if (!labels || !(params.PERF_TEST_FP32 || params.PERF_TEST_FP16)) { error 'Give a GPU label and at least one precision' }
if ([recording, params.TUNE_LABEL, params.ACCEPT_REASON].findAll { it }.size() > (mayWrite ? 1 : 0)) {
    error "Give at most one of ACCEPT_REASON, RECORD_BASELINE and TUNE_LABEL, only on ${mainBranch}, archiving, comparing and with no override"
}

def buildLabel = env.PERF_BUILD_LABEL ?: 'nogpu', rustImage = 'rust:1.95-bookworm', rocmImage, models
def settings = [
    "PERF_DIR=${env.PERF_DIR ?: '.'}", "MIOGATE_ENV=${params.PERF_TEST_OVERRIDE}", 'MIOGATE_STATE=../.miogate',
    "MIOGATE_PRECISION=${params.PERF_TEST_FP32 ? (params.PERF_TEST_FP16 ? '' : 'fp32') : 'fp16'}",
    "INSTALL_MIOPEN=${params.INSTALL_MIOPEN}", "USE_SCCACHE_DOCKER=${params.USE_SCCACHE_DOCKER}",
    "ACCEPT_REASON=${params.ACCEPT_REASON}", "ACCEPT_ONLY=${params.ACCEPT_ONLY}", "TUNE_LABEL=${params.TUNE_LABEL}",
]

// The folder gate/ holds the unpacked bundle and the baselines, and travels from node to node as a stash.
def freshGate = { sh 'rm -rf gate'; unstash 'gate' }
def inGate = { String script ->
    withCredentials(env.PERF_DB_CREDENTIAL ? [string(credentialsId: env.PERF_DB_CREDENTIAL, variable: 'MIOGATE_DB')] : []) {
        sh(returnStatus: true, script: 'cd gate || exit 3; PATH="$PWD/bin:$PATH"; ' + script)
    }
}
// Runs a script beside a GPU. Only exit 3, or a container that does not start, is tried again.
def onGpu = { String label, String script, Closure keep ->
    int status = 3
    for (int attempt = 0; attempt < 3 && status == 3; attempt++) {
        node(label) {
            freshGate()
            catchError(buildResult: 'SUCCESS', stageResult: 'SUCCESS', catchInterruptions: false) {
                docker.image(rocmImage).inside(sh(returnStdout: true, script: 'gate/bin/gpu-container-options').trim()) { status = inGate(script) }
            }
            keep(status)
        }
    }
    return status
}
def check = { String what, int status -> if (status != 0) { error "${what}: miogate exited ${status}" } }
// A failure turns the build red and lets it go on, because main must still archive its baseline.
def softStage = { String name, Closure body ->
    stage(name) { catchError(buildResult: 'FAILURE', stageResult: 'FAILURE', catchInterruptions: false) { body() } }
}

withEnv(settings) {
    stage('Build') {
        node(buildLabel) {
            env.GIT_COMMIT = checkout(scm).GIT_COMMIT
            env.GIT_COMMIT_TIME = sh(returnStdout: true, script: 'git log -1 --format=%ct').trim()
            sh 'rm -rf gate archived'
            rocmImage = sh(returnStdout: true, script: '"$PERF_DIR"/tools/image.sh').trim()
            // Not the last successful build: a red build of main has refreshed the baseline too.
            copyArtifacts(projectName: mainBranch.replace('/', '%2F'), selector: lastWithArtifacts(),
                filter: 'gate/baselines/**', target: 'archived', optional: true)
            docker.image(rustImage).inside {
                sh '[ -d archived ] || echo "main has archived no baselines, so those in git are used"; "$PERF_DIR"/tools/bundle.sh --baselines archived/gate/baselines --unpacked gate'
                models = sh(returnStdout: true, script: 'cd gate && bin/miogate list --by model').readLines()
            }
            stash(name: 'gate', includes: 'gate/**')
        }
    }

    def shards = [], branches = [:]
    if (gating) {
        def script = 'miogate run --model="$MODEL" --shard --out "runs/$SHARD"' + (onMain ? ' --main' : '') +
            (params.COMPARE_TO_BASE ? ' --require-baseline' : ' --no-compare')
        labels.eachWithIndex { label, target ->
            models.eachWithIndex { model, index ->
                String name = "${model} on ${label}", stashName = "shard-${target}-${index}"
                branches[name] = {
                    softStage(name) {
                        withEnv(["MODEL=${model}", "SHARD=${target}/${index}"]) {
                            int status = onGpu(label, script) { stash(name: stashName, includes: 'gate/runs/**', allowEmpty: true) }
                            shards << stashName
                            // A shard's verdict only colours its stage. The build's comes from all shards together.
                            if (!(status in [0, 1, 4])) { check(name, status) }
                            catchError(buildResult: 'SUCCESS', stageResult: 'FAILURE') { check(name, status) }
                        }
                    }
                }
            }
        }
        parallel branches
    } else {
        def script = recording ? 'miogate baseline record --runs 5 --out "reports/$TARGET"' + (params.RECORD_BASELINE == 'restart' ? ' --restart' : '') :
            'miogate tune --label="$TUNE_LABEL" || { s=$?; [ $s = 1 ] || exit $s; }; miogate golden promote --out "reports/$TARGET" -- "$TUNE_LABEL"; miogate golden export --to "golden/$TARGET"'
        // One target after another, since each hands its baseline on to the next. A failed tuning job only keeps its old entry.
        labels.eachWithIndex { label, target ->
            softStage("${recording ? 'Record' : 'Tune'} on ${label}") {
                def keep = { status -> if (status != 3) { stash(name: 'gate', includes: 'gate/**') } }
                withEnv(["TARGET=${target}"]) { check(label, onGpu(label, script, keep)) }
            }
        }
    }

    node(buildLabel) {
        freshGate()
        shards.each { unstash it }
        (gating ? labels : []).eachWithIndex { label, target ->
            softStage("Report on ${label}") {
                withEnv(["TARGET=${target}"]) {
                    docker.image(rustImage).inside {
                        int status = inGate('miogate report "runs/$TARGET"/* --out "reports/$TARGET"')
                        if (mayWrite && status <= 1 && params.ACCEPT_REASON) {
                            status = inGate('miogate baseline accept "runs/$TARGET"/* --reason="$ACCEPT_REASON" ${ACCEPT_ONLY:+"--only=$ACCEPT_ONLY"}')
                        } else if (mayWrite && status <= 1) {
                            check(label, inGate('miogate baseline refresh "runs/$TARGET"/*'))
                        }
                        check(label, status)
                    }
                }
            }
        }
        stage('Publish') {
            // The only archive step, so that any build of main that has artifacts has every baseline.
            if (params.PERF_TEST_ARCHIVE) {
                archiveArtifacts(artifacts: 'gate/reports/**,gate/runs/**,gate/golden/**' + (onMain ? ',gate/baselines/**' : ''), allowEmptyArchive: true)
            }
            junit(testResults: 'gate/reports/*/junit.xml', allowEmptyResults: true, skipMarkingBuildUnstable: true)
        }
    }
}
