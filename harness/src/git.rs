//! What git knows about the code under test. Without git or a repository, it is simply unknown.

use crate::child;

fn ask(arguments: &[&str]) -> Option<String> {
    child::stdout_of(child::command("git").args(arguments)).ok().map(|text| text.trim().to_owned())
}

/// The commit that is `named`, that CI names, or that is checked out here, and when it was made.
pub fn commit(named: Option<&str>) -> (Option<String>, Option<i64>) {
    let from_ci =
        || ["GIT_COMMIT", "GITHUB_SHA"].iter().find_map(|name| std::env::var(name).ok().filter(|sha| !sha.is_empty()));
    let named = named.map(str::to_owned).or_else(from_ci);
    let shown = ask(&["log", "-1", "--format=%H %ct", "--end-of-options", named.as_deref().unwrap_or("HEAD"), "--"]);
    match shown.as_ref().and_then(|line| line.split_once(' ')) {
        Some((sha, time)) => (Some(sha.to_owned()), time.parse().ok()),
        // A GPU node may have no checkout, so CI passes the time on.
        None => (named, std::env::var("GIT_COMMIT_TIME").ok().and_then(|time| time.parse().ok())),
    }
}

/// Whether the repository here shows that `newer` descends from `older`.
pub fn descends(newer: &str, older: &str) -> bool {
    newer != older && ask(&["merge-base", "--is-ancestor", "--end-of-options", older, newer]).is_some()
}
