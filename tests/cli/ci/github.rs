//! The scripts that hold the logic of the GitHub workflows.

use serde_json::json;

use super::{SLOW_VGG, Site};
use crate::support::rig;

#[test]
#[ignore = "needs git, bash and jq"]
fn the_comment_is_posted_once_and_then_edited() {
    let site = Site::new();
    site.0.write("summary.md", format!("\"red\" $(x)\n{}", "é".repeat(70_000)));
    let comment = |listing: String| {
        site.0.write("listing.json", listing);
        site.sh("GITHUB_REPOSITORY=o/r repo/.github/scripts/comment.sh 7 summary.md").exits(0);
        site.take_log("gh.log").pop().unwrap()
    };
    assert!(comment("[]".to_owned()).ends_with("POST repos/o/r/issues/7/comments"));
    let body = site.0.json("sent.json")["body"].as_str().unwrap().to_owned();
    assert!(body.contains("\n\"red\" $(x)\né") && body.chars().count() <= 65_536);
    // Two pages, and a person who pasted the comment before the bot's own.
    let page = |id: u32, login: &str| json!([{"id": id, "user": {"login": login}, "body": body}]).to_string();
    assert!(
        comment(page(1, "someone") + &page(2, "github-actions[bot]")).ends_with("PATCH repos/o/r/issues/comments/2")
    );
}

#[test]
#[ignore = "needs git, bash and jq"]
fn baselines_come_from_the_newest_run_of_this_repository_s_main() {
    let site = Site::new();
    let fetch = |artifacts: &[(u32, &str, u32, bool)]| {
        let artifacts = artifacts.iter().map(|&(id, branch, repository, expired)| {
            site.0.write(&format!("runs/{id}/gfx90a_110/from-{id}"), "");
            let run = json!({"id": id, "head_branch": branch, "repository_id": 1, "head_repository_id": repository});
            json!({"created_at": format!("2026-01-0{id}T00:00:00Z"), "expired": expired, "workflow_run": run})
        });
        site.0.write("listing.json", json!({"artifacts": artifacts.collect::<Vec<_>>()}).to_string());
        site.sh("GITHUB_REPOSITORY=o/r repo/.github/scripts/fetch-baselines.sh main baselines >&2; ls baselines/*")
            .exits(0)
            .stdout
    };
    site.0.write("baselines/gfx90a_110/seed", "");
    assert_eq!(fetch(&[]), "seed\n");
    let (fork, branch, expired) = ((3, "main", 9, false), (4, "topic", 1, false), (5, "main", 1, true));
    assert_eq!(fetch(&[(2, "main", 1, false), (1, "main", 1, false), fork, branch, expired]), "from-2\n");
}

#[test]
#[ignore = "needs RIG_REPLAY"]
fn the_gate_script_judges_retries_and_refreshes() {
    let site = Site::new();
    site.sh("repo/tools/bundle.sh --unpacked gate").exits(0);
    let gate = |mode: &str, settings: &str| {
        let replay = format!("MIOGATE_ROCM={} REPLAY_NOISE=0", rig("RIG_REPLAY"));
        site.take_log("docker.log");
        site.sh(&format!("cd gate && {replay} {settings} ../repo/.github/scripts/gate.sh image {mode}"))
    };
    let slow = format!("REPLAY_SLOW={SLOW_VGG}");
    gate("main", "").exits(1);
    site.sh("[ -z \"$(ls gate/baselines)\" ]").exits(0);
    gate("add", "").exits(0);
    gate("change", "").exits(0);
    gate("change", "REPLAY_GPUS=0").exits(3);
    assert_eq!(site.take_log("docker.log").len(), 3);
    gate("change", &slow).exits(1);
    assert_eq!(site.take_log("docker.log").len(), 1);
    assert!(site.0.read("gate/run/summary.md").contains("VGG11"));
    gate("main", &slow).exits(1);
    gate("change", &slow).exits(0);
    gate("main", &format!("{slow} ACCEPT_REASON='a correctness fix'")).exits(0);
    gate("main", &slow).exits(0);
}
