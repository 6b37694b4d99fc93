//! The real Jenkinsfile under Groovy, with the stand-in steps of `tests/ci/jenkins.groovy` and the replaying driver.

use std::fs;

use serde_json::{Value, json};

use super::{SLOW_VGG, SUITES, Site};
use crate::support::{Ran, rig};

struct Build {
    log: Value,
    console: Ran,
    /// Its artifacts' `gate` folder, relative to the sandbox.
    archive: String,
}

impl Build {
    #[track_caller]
    fn ends(self, result: &str) -> Self {
        assert_eq!(
            self.log["result"], result,
            "{}\n{}{}",
            self.log["errors"], self.console.stdout, self.console.stderr
        );
        self
    }

    fn gpu_nodes(&self) -> usize {
        self.log["gpu_nodes"].as_array().unwrap().len()
    }

    fn failed_tests(&self) -> Vec<&str> {
        let tests = self.log["junit"].as_array().unwrap().iter();
        tests.filter(|test| test["failed"] == true).map(|test| test["name"].as_str().unwrap()).collect()
    }
}

impl Site {
    /// Builds a branch, or a change request if `job` starts with `PR-`. `more` overrides what jenkins.groovy is told.
    fn build_with(&self, job: &str, params: Value, slow: &str, more: Value) -> Build {
        let change = job.strip_prefix("PR-").unwrap_or("");
        let mut build = json!({
            "job": job,
            "params": params,
            "env": {"BRANCH_NAME": job, "CHANGE_ID": change, "MIOPEN_DOCKER_IMAGE_URL": "images"},
            "gpu_env": {"MIOGATE_ROCM": rig("RIG_REPLAY"), "REPLAY_NOISE": "0", "REPLAY_FIND_NOISE": "0", "REPLAY_SLOW": slow},
            "broken_nodes": 0,
        });
        build.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.0.write("build.json", build.to_string());
        let console = self.sh(r#"JAVA_HOME=$(dirname "$(dirname "$(readlink -f "$(command -v java)")")") \
             JAVA_OPTS='-XX:TieredStopAtLevel=1' groovy "$SOURCE/tests/ci/jenkins.groovy" build.json"#);
        let console = console.exits(0);
        let number = fs::read_dir(self.0.path("jobs").join(job)).unwrap().count();
        Build { log: self.0.json("result.json"), console, archive: format!("jobs/{job}/{number}/gate") }
    }

    fn build(&self, job: &str, params: Value, slow: &str) -> Build {
        self.build_with(job, params, slow, Value::Null)
    }

    fn with_baseline() -> Self {
        let site = Self::new();
        site.build("main", json!({"RECORD_BASELINE": "add"}), "").ends("SUCCESS");
        site
    }

    fn report(&self, build: &Build) -> Value {
        self.0.json(&format!("{}/reports/0/report.json", build.archive))
    }

    /// All the text of the baselines that a build archived.
    fn baselines(&self, archive: &str) -> String {
        self.sh(&format!("find {archive}/baselines -type f | sort | xargs -r cat")).stdout
    }
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn a_change_is_green_with_a_stage_for_each_model_and_writes_no_baseline() {
    let site = Site::new();
    let early = site.build("PR-1", json!({}), "").ends("FAILURE");
    assert!(early.console.mentions("no baseline"), "{}", early.console.stderr);
    site.build("PR-1", json!({"COMPARE_TO_BASE": false}), "").ends("SUCCESS");
    let unasked = site.build("main", json!({}), "").ends("FAILURE");
    assert_eq!(site.baselines(&unasked.archive), "");
    site.build("main", json!({"RECORD_BASELINE": "add"}), "").ends("SUCCESS");

    let build = site.build("PR-1", json!({}), "").ends("SUCCESS");
    let stages = ["Build", "Alexnet_v1 on gfx90a", "VGG11_v1 on gfx90a", "Report on gfx90a", "Publish"];
    assert_eq!((&build.log["stages"], &build.log["fetches"]), (&json!(stages), &json!(1)));
    let verdicts = |build: &Build| {
        let suites = site.report(build)["suites"].as_array().unwrap().clone();
        suites.iter().map(|suite| json!([suite["name"], suite["verdict"]])).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(&build), SUITES.map(|name| json!([name, "pass"])));
    assert!(build.log["junit"].as_array().unwrap().len() >= SUITES.len());
    assert!(site.0.path(format!("{}/reports/0/index.html", build.archive)).exists());
    assert_eq!(site.baselines(&build.archive), "");
    assert_eq!(site.take_log("docker.log").iter().filter(|call| call.starts_with("build")).count(), 1);

    let fp32 =
        site.build("PR-1", json!({"PERF_TEST_FP16": false, "GPU_LABELS": "gfx90a, spare"}), SLOW_VGG).ends("SUCCESS");
    assert_eq!(
        (verdicts(&fp32), &fp32.log["gpu_nodes"]),
        (vec![json!([SUITES[1], "pass"])], &json!(["gfx90a", "spare"]))
    );
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn a_regression_fails_its_stage_and_the_build_and_is_not_retried() {
    let build = Site::with_baseline().build("PR-1", json!({}), SLOW_VGG).ends("FAILURE");
    assert_eq!(build.log["failed_stages"], json!(["VGG11_v1 on gfx90a", "Report on gfx90a"]));
    assert_eq!((build.gpu_nodes(), build.failed_tests()), (2, vec![SUITES[2]]));
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn a_broken_node_is_retried_twice_and_a_missing_shard_refreshes_nothing() {
    let site = Site::with_baseline();
    let recovered = site.build_with("PR-1", json!({}), "", json!({"broken_nodes": 2})).ends("SUCCESS");
    assert_eq!(recovered.gpu_nodes(), 4);
    let lost = site.build_with("main", json!({}), "", json!({"broken_nodes": 3})).ends("FAILURE");
    assert_eq!(
        (lost.gpu_nodes(), &lost.log["failed_stages"]),
        (4, &json!(["Alexnet_v1 on gfx90a", "Report on gfx90a"]))
    );
    assert_eq!(site.baselines(&lost.archive), site.baselines("jobs/main/1/gate"));
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn main_refreshes_the_baseline_and_archives_it_even_when_red() {
    let site = Site::with_baseline();
    let recorded = site.baselines("jobs/main/1/gate");
    let experiment = site.build("main", json!({"PERF_TEST_OVERRIDE": "A=1,REPLAY_SLOW==0.5"}), "").ends("SUCCESS");
    assert_eq!(site.report(&experiment)["suites"][0]["verdict"], "improved");
    assert_eq!(site.baselines(&experiment.archive), recorded);
    let green = site.build("main", json!({}), "").ends("SUCCESS");
    assert!(site.baselines(&green.archive).len() > recorded.len());

    // A change that only inherits main's regression passes. It can know that only from the red build's archive.
    site.build("main", json!({}), SLOW_VGG).ends("FAILURE");
    site.build("main", json!({"PERF_TEST_ARCHIVE": false}), SLOW_VGG).ends("FAILURE");
    site.build("PR-1", json!({}), SLOW_VGG).ends("SUCCESS");

    site.build("main", json!({"ACCEPT_REASON": "wrong layer", "ACCEPT_ONLY": "Alexnet"}), SLOW_VGG).ends("FAILURE");
    site.build("main", json!({"ACCEPT_REASON": "a correctness fix"}), SLOW_VGG).ends("SUCCESS");
    let newest = site.build("main", json!({}), SLOW_VGG).ends("SUCCESS");

    site.sh("cd repo && GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -q --amend -m older").exits(0);
    let replayed = site.build("main", json!({}), SLOW_VGG).ends("FAILURE");
    assert!(replayed.console.mentions("older than the baseline's"));
    assert_eq!(site.baselines(&replayed.archive), site.baselines(&newest.archive));
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn a_promotion_archives_the_databases_and_other_nodes_use_them() {
    let site = Site::with_baseline();
    let before = site.report(&site.build("PR-1", json!({}), "").ends("SUCCESS"));
    let tuned = site.build("main", json!({"TUNE_LABEL": "release-1"}), "").ends("SUCCESS");
    assert!(!site.0.read(&format!("{}/golden/0/gfx90a6e.db.txt", tuned.archive)).is_empty());
    let after = site.report(&site.build("PR-1", json!({}), "").ends("SUCCESS"));
    let total = |report: &Value, field: &str| -> f64 {
        let tuned = report["suites"].as_array().unwrap().iter().filter(|suite| suite["model"] == "Alexnet_v1");
        tuned.map(|suite| suite[field].as_f64().unwrap()).sum()
    };
    assert!(total(&after, "ms") < 0.995 * total(&before, "ms"), "{}", tuned.console.stdout);
    // The level stops one standard error short of the measured gain.
    assert!((1.0..1.005).contains(&(total(&after, "baseline_ms") / total(&after, "ms"))));
    // The next session starts on a node that has never seen the store.
    site.build("main", json!({"TUNE_LABEL": "release-2"}), "").ends("SUCCESS");
    let later = site.report(&site.build("PR-1", json!({}), "").ends("SUCCESS"));
    assert!(total(&later, "ms") <= 1.001 * total(&after, "ms"));
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn miogate_may_be_a_folder_of_the_repository_under_another_main_branch_with_a_shared_store() {
    let site = Site::new();
    site.sh("cd repo && mkdir perf && git mv Dockerfile* Cargo.toml LICENSE tools suites recurrent_cfgs perf && git commit -qm move").exits(0);
    let settings = json!({
        "env": {"BRANCH_NAME": "develop", "MIOPEN_GOLDEN_PERF_BRANCH": "develop", "PERF_DIR": "perf", "PERF_DB_CREDENTIAL": "store"},
        "credentials": {"store": format!("sqlite:{}", site.0.path("shared.db").display())},
    });
    site.build_with("develop", json!({"RECORD_BASELINE": "restart"}), "", settings.clone()).ends("SUCCESS");
    site.build_with("develop", json!({}), "", settings).ends("SUCCESS");
    assert!(site.0.path("shared.db").exists());
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn a_parameter_never_becomes_shell_code() {
    let site = Site::with_baseline();
    let marker = site.0.path("injected");
    let hostile = format!("x'; touch {0}; '\"; touch {0}; \"$(touch {0})`touch {0}`", marker.display());
    let builds = [
        site.build("PR-1", json!({"PERF_TEST_OVERRIDE": format!("A={hostile}"), "GPU_LABELS": hostile}), "")
            .ends("SUCCESS"),
        site.build("main", json!({"ACCEPT_REASON": hostile}), SLOW_VGG).ends("SUCCESS"),
        site.build("main", json!({"ACCEPT_REASON": "-h", "ACCEPT_ONLY": hostile}), ""),
        site.build("main", json!({"TUNE_LABEL": hostile, "PERF_TEST_FP16": false}), ""),
    ];
    assert!(
        !marker.exists()
            && builds.iter().all(|build| build.gpu_nodes() > 0 && !build.log["scripts"].to_string().contains("touch"))
    );
    assert!(site.baselines(&builds[1].archive).contains(&format!("$(touch {})", marker.display())));
}

#[test]
#[ignore = "needs RIG_REPLAY and Groovy"]
fn a_change_request_cannot_ask_to_write_a_baseline() {
    let site = Site::new();
    let from_a_fork_s_main = json!({"env": {"BRANCH_NAME": "main", "CHANGE_ID": "1"}});
    for params in
        [json!({"RECORD_BASELINE": "restart"}), json!({"ACCEPT_REASON": "mine"}), json!({"TUNE_LABEL": "mine"})]
    {
        let build = site.build_with("PR-1", params, "", from_a_fork_s_main.clone()).ends("FAILURE");
        assert_eq!(build.log["stages"], json!([]));
    }
}
