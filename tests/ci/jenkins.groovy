// Runs one build of ./repo/Jenkinsfile with stand-ins for Jenkins' steps:  groovy jenkins.groovy BUILD.json
// `sh` really runs, and each `node` gets an empty workspace, so only what a step carries there is there.
// Containers are not entered, and parallel branches run one after another.
// BUILD.json has `job`, `env`, `params`, `credentials`, `gpu_env` (for GPU nodes) and `broken_nodes` (how many lose
// their GPU; on the first, the container does not even start).
// The build's artifacts go to jobs/JOB/NUMBER/, and what happened goes to result.json.

import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import java.nio.file.FileSystems
import java.nio.file.Files
import java.nio.file.StandardCopyOption
import org.codehaus.groovy.control.CompilerConfiguration

class Abort extends RuntimeException {
    Abort(String message) { super(message) }
}

abstract class Steps extends Script {
    Map build
    Map env = [:]
    Map params = [:]
    Map scm = [:]
    Map log = [result: 'SUCCESS', errors: [], stages: [], failed_stages: [], scripts: [], gpu_nodes: [], images: [], junit: [], fetches: 0]
    File scratch = Files.createTempDirectory(new File('.').absoluteFile.toPath(), 'build').toFile()
    private Map scoped = [:]
    private File current
    private List openStages = []

    File getWorkspace() {
        assert current: 'this step needs a node'
        current
    }

    static List<String> copy(File from, String patterns, File to) {
        def matchers = patterns.tokenize(',').collect { FileSystems.default.getPathMatcher('glob:' + it) }
        def copied = []
        from.eachFileRecurse(groovy.io.FileType.FILES) { file ->
            def name = from.toPath().relativize(file.toPath())
            if (matchers.any { it.matches(name) }) {
                def target = to?.toPath()?.resolve(name)
                target?.toFile()?.parentFile?.mkdirs()
                if (target) { Files.copy(file.toPath(), target, StandardCopyOption.REPLACE_EXISTING, StandardCopyOption.COPY_ATTRIBUTES) }
                copied << name.toString()
            }
        }
        copied
    }

    static List<File> builds(String job) { (new File('jobs', job).listFiles() ?: []).toList().sort { it.name as int } }

    def properties(List all) {}
    def disableConcurrentBuilds(Map options) {}
    def copyArtifactPermission(String jobs) {}
    def buildDiscarder(strategy) {}
    def logRotator(Map options) {}
    def string(Map options) { options }
    def booleanParam(Map options) { options }
    def choice(Map options) { options + [defaultValue: options.choices[0]] }
    def lastWithArtifacts() { { File candidate -> candidate.list().size() > 0 } }

    def parameters(List declared) {
        assert declared*.name.containsAll(build.params.keySet())
        params = declared.collectEntries { [it.name, it.defaultValue] } + build.params
    }

    def error(String message) { throw new Abort(message) }

    def catchError(Map options, Closure body) {
        try {
            body()
        } catch (Abort abort) {
            log.errors << abort.message
            if (options.stageResult == 'FAILURE' && !(openStages.last() in log.failed_stages)) { log.failed_stages << openStages.last() }
            if (options.buildResult == 'FAILURE') { log.result = 'FAILURE' }
        }
    }

    def stage(String name, Closure body) {
        log.stages << name
        openStages << name
        try { body() } finally { openStages.pop() }
    }

    def parallel(Map branches) { branches.values()*.call() }

    def withEnv(List assignments, Closure body) {
        def outer = scoped
        scoped = outer + assignments.collectEntries { it.toString().split('=', 2) as List }
        try { body() } finally { scoped = outer }
    }

    def withCredentials(List bindings, Closure body) { withEnv(bindings.collect { "${it.variable}=${build.credentials[it.credentialsId]}" }, body) }

    def node(String label, Closure body) {
        assert !current: 'a nested node would hold two executors'
        current = Files.createTempDirectory(scratch.toPath(), 'workspace').toFile()
        def own = []
        if (label != 'nogpu') {
            log.gpu_nodes << label
            own = build.gpu_env.collect { "${it.key}=${it.value}" } + "REPLAY_RUN=${scratch.name}"
            if (log.gpu_nodes.size() <= build.broken_nodes) { own << (log.gpu_nodes.size() == 1 ? 'NO_DEVICE=1' : 'REPLAY_GPUS=0') }
        }
        try { withEnv(own, body) } finally { current = null }
    }

    def inContainer(String image, Closure body) {
        log.images << image
        if (scoped.NO_DEVICE) { error 'Failed to run image' }
        body()
    }

    def getDocker() { [image: { String name -> [inside: { Object... arguments -> inContainer(name, arguments.last()) }] }] }

    def sh(String script) { sh(script: script) }

    def sh(Map options) {
        assert options.script instanceof String: 'a script must not be interpolated'
        log.scripts << options.script
        def builder = new ProcessBuilder('sh', '-xec', options.script).directory(workspace).inheritIO()
        // As in Jenkins, an empty value removes the variable.
        (env + scoped).each { name, value -> value ? builder.environment().put(name, value) : builder.environment().remove(name) }
        def process = (options.returnStdout ? builder.redirectOutput(ProcessBuilder.Redirect.PIPE) : builder).start()
        def output = options.returnStdout ? process.inputStream.text : null
        int status = process.waitFor()
        if (status && !options.returnStatus) { error "script returned exit code ${status}" }
        options.returnStatus ? status : output
    }

    def checkout(Map ignored) {
        assert ['git', 'clone', '-q', new File('repo').absolutePath, workspace.path].execute().waitFor() == 0
        [GIT_COMMIT: 'git rev-parse HEAD'.execute(null, workspace).text.trim()]
    }

    def stash(Map options) {
        assert options.name ==~ /[\w-]+/
        def folder = new File(scratch, "stash-${options.name}")
        folder.deleteDir()
        folder.mkdirs()
        if (!copy(workspace, options.includes, folder) && !options.allowEmpty) { error 'No files included in stash' }
    }

    def unstash(String name) { copy(new File(scratch, "stash-${name}"), '**', workspace) }

    def archiveArtifacts(Map options) { copy(workspace, options.artifacts, builds(build.job).last()) }

    def copyArtifacts(Map options) {
        log.fetches++
        def finished = builds(options.projectName) - builds(build.job).last()
        def source = finished.reverse().find(options.selector)
        if (!(source && copy(source, options.filter, new File(workspace, options.target))) && !options.optional) { error 'Nothing to copy' }
    }

    def junit(Map options) {
        copy(workspace, options.testResults, null).each { name ->
            def cases = new XmlSlurper().parse(new File(workspace, name)).'**'.findAll { it.name() == 'testcase' }
            log.junit += cases.collect { [name: it.@name.text(), failed: it.failure.size() + it.error.size() > 0] }
        }
    }
}

def shell = new GroovyShell(Steps.classLoader, new Binding(), new CompilerConfiguration(scriptBaseClass: Steps.name))
Steps pipeline = shell.parse(new File('repo/Jenkinsfile'))
// A script's assignments would go to its binding.
Map build = new JsonSlurper().parse(new File(args[0]))
pipeline.setBuild(build)
pipeline.getEnv().putAll(build.env)
new File("jobs/${build.job}/${Steps.builds(build.job).size() + 1}").mkdirs()
try {
    pipeline.run()
} catch (Abort abort) {
    pipeline.getLog().errors << abort.message
    pipeline.getLog().result = 'FAILURE'
}
new File('result.json').text = JsonOutput.toJson(pipeline.getLog())
