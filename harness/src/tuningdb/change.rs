//! What a session would change, and which keys must be judged together. Stored times only say which solver the
//! session put first; they are never evidence.

use std::collections::BTreeMap;

use super::Rows;
use super::record::{self, Timed};
use super::session::Job;
use crate::problem::{Problem, perf_key_of_find_key};

/// A runner-up that a ranking put within this factor of its winner may well be the faster one.
const RIVAL_REACH: f64 = 2.0;
const MOST_RIVALS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Another first solver, or other parameters.
    Changed,
    /// No database has the key.
    Added,
    /// It keeps its find-db row, and shares a perf-db row that changes.
    Neighbour,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// As MIOpen wrote it.
    pub key: String,
    /// `None` for a neighbour that the driver cannot be asked for.
    pub problem: Option<Problem>,
    pub role: Role,
    /// Its new find-db record. A neighbour has none.
    pub record: Option<String>,
    pub kernels: Option<String>,
}

impl Member {
    /// The solver that its new record selects.
    pub fn solver(&self) -> Option<&str> {
        Some(record::first(self.record.as_deref()?)?.solver)
    }

    /// A record that selects its `nth` close runner-up. Without a row MIOpen ranks afresh, and may choose any of them.
    pub fn rival(&self, nth: usize) -> Option<String> {
        let ranked = record::ranked(self.record.as_deref().filter(|_| self.role == Role::Added && nth < MOST_RIVALS)?);
        ranked.get(nth + 1).filter(|rival| rival.ms < RIVAL_REACH * ranked[0].ms).map(Timed::to_string)
    }
}

/// Keys that are promoted together or not at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    pub members: Vec<Member>,
    /// The new parameters of its members' first solvers. Other solvers' were never timed, and stay out.
    pub perf: BTreeMap<String, String>,
}

impl Group {
    pub fn rows(&self) -> Rows {
        let find = self.members.iter().filter_map(|member| Some((member.key.clone(), member.record.clone()?)));
        Rows { find: find.collect(), perf: self.perf.clone() }
    }

    /// Whether a member has to beat what is in use, where others only have to be no slower.
    pub fn must_win(&self, member: &Member) -> bool {
        member.role == Role::Changed || member.solver().is_some_and(|solver| self.retunes(solver))
    }

    /// A new key on its own, with the parameters in use. Its row still spares MIOpen a ranking at run time.
    pub fn untuned(&self, member: &Member) -> Option<Self> {
        let differs = member.role == Role::Added && !self.perf.is_empty();
        differs.then(|| Self { members: vec![Member { kernels: None, ..member.clone() }], ..Self::default() })
    }

    pub fn retunes(&self, solver: &str) -> bool {
        self.perf.values().any(|text| record::value_of(text, solver).is_some())
    }
}

/// The changes that `jobs` propose to `today`. `ships` tells a key that a database has from one that `today` only
/// has a ranking for. `others` are problems that matter even if no database has them.
pub fn groups(jobs: &[Job], today: &Rows, ships: impl Fn(&str) -> bool, others: &[Problem]) -> Vec<Group> {
    let mut by_row: BTreeMap<String, Group> = BTreeMap::new();
    for job in jobs {
        let Some((key, found)) = job.result.rows.find.first_key_value() else { continue };
        let Some(winner) = record::ranked(found).into_iter().find(Timed::is_measured) else { continue };
        let group = by_row.entry(row_of(key)).or_default();
        if group.members.iter().any(|member| member.key == *key) {
            continue;
        }
        adopt_parameters(group, &job.result.rows, winner.solver, today);
        let old = today.find.get(key).map_or("", String::as_str);
        let is_first = record::first(old).is_some_and(|first| first.solver == winner.solver && first.is_measured());
        if !ships(key) || !is_first || group.retunes(winner.solver) {
            group.members.push(Member {
                key: key.clone(),
                problem: Some(job.command.clone()),
                role: if ships(key) { Role::Changed } else { Role::Added },
                record: Some(led_by(winner, record::ranked(found).into_iter().chain(record::ranked(old)))),
                kernels: job.result.kernels.clone(),
            });
        }
    }
    let asked = others.iter().chain(jobs.iter().map(|job| &job.command));
    let asked = asked.filter_map(|problem| Some((problem.key()?, Some(problem))));
    for (key, problem) in asked.chain(today.find.keys().map(|key| (key.clone(), None))) {
        let Some(group) = by_row.get_mut(&row_of(&key)).filter(|group| !group.perf.is_empty()) else { continue };
        let may_run =
            today.find.get(&key).is_none_or(|text| record::timed(text).any(|entry| group.retunes(entry.solver)));
        let is_member = |member: &Member| member.key == key || problem.is_some() && member.problem.as_ref() == problem;
        if may_run && !group.members.iter().any(is_member) {
            let problem = problem.cloned().or_else(|| Problem::from_key(&key).ok());
            group.members.push(Member { key, problem, role: Role::Neighbour, record: None, kernels: None });
        }
    }
    by_row.into_values().flat_map(split_unless_bound).collect()
}

/// What the keys that share a perf-db row have in common.
pub fn row_of(key: &str) -> String {
    perf_key_of_find_key(key).unwrap_or_else(|| key.to_owned())
}

/// Where two jobs tuned one solver for one row, the costlier job came first and wins.
fn adopt_parameters(group: &mut Group, found: &Rows, solver: &str, today: &Rows) {
    for (key, text) in &found.perf {
        let in_use = today.perf.get(key).and_then(|text| record::value_of(text, solver));
        if let Some(params) =
            record::value_of(text, solver).filter(|params| Some(*params) != in_use && !group.retunes(solver))
        {
            let row = group.perf.entry(key.clone()).or_default();
            *row = record::join(record::entries(row).chain([(solver, params)]));
        }
    }
}

/// Keys affect each other only through a row that changes.
fn split_unless_bound(group: Group) -> Vec<Group> {
    if group.perf.is_empty() {
        group.members.into_iter().map(|member| Group { members: vec![member], ..Group::default() }).collect()
    } else {
        vec![group]
    }
}

/// A record that selects `winner` and keeps every other solver as a fallback. A fallback's time was taken apart
/// from the winner's, so it is raised where it would take the lead.
pub fn led_by<'a>(winner: Timed<'a>, fallbacks: impl IntoIterator<Item = Timed<'a>>) -> String {
    let mut entries = vec![winner];
    let behind = (winner.ms * 1.01 * 1e6).ceil() / 1e6;
    for entry in fallbacks.into_iter().filter(Timed::is_measured) {
        if entries.iter().all(|held| held.solver != entry.solver) {
            entries.push(if entry.ms > winner.ms { entry } else { Timed { ms: behind, ..entry } });
        }
    }
    entries.sort_by(|a, b| a.ms.total_cmp(&b.ms));
    entries.iter().map(Timed::to_string).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tuningdb::session::JobResult;
    use crate::tuningdb::tests::{key, timed};

    fn job(key: &str, found: &[(&str, f64)], perf: &str) -> Job {
        let perf = (!perf.is_empty()).then(|| (row_of(key), perf.to_owned())).into_iter().collect();
        let result = JobResult::done(Rows { find: [(key.to_owned(), timed(found))].into(), perf });
        Job { command: Problem::from_key(key).unwrap(), configs: Vec::new(), cost_ms: 1.0, result }
    }

    fn proposed(jobs: &[Job], today: &Rows) -> Vec<Group> {
        groups(jobs, today, |key| today.find.contains_key(key), &[])
    }

    #[test]
    fn only_another_first_solver_or_its_parameters_are_a_change() {
        let find = (1..=4).map(|batch| (key(batch), timed(&[("A", 1.0), ("B", 2.0)]))).collect();
        let today = Rows { find, perf: (1..=4).map(|batch| (row_of(&key(batch)), "A:1;B:1".to_owned())).collect() };
        let jobs = [
            job(&key(1), &[("B", 0.0), ("A", 0.1)], "A:1;B:2"),
            job(&key(2), &[("A", 9.0), ("B", 9.5)], "A:2;B:2"),
            job(&key(3), &[("B", 5.0)], "B:1"),
            job(&key(5), &[("A", 1.0), ("B", 1.5), ("C", 2.5)], ""),
        ];
        let [retuned, switched, added] = &proposed(&jobs, &today)[..] else { panic!("three keys change") };
        assert_eq!(Vec::from_iter(retuned.perf.values()), ["A:2"]);
        assert_eq!(
            switched.rows(),
            Rows { find: [(key(3), timed(&[("B", 5.0), ("A", 5.05)]))].into(), ..Rows::default() }
        );
        let added = &added.members[0];
        assert_eq!((added.role, added.rival(0), added.rival(1)), (Role::Added, Some(timed(&[("B", 1.5)])), None));
    }

    #[test]
    fn a_key_that_shares_the_changed_row_joins_the_group() {
        let [tuned, twin] = [14, 13].map(|size| format!("8-7-7-1x1-4-{size}-{size}-2-0x0-2x2-1x1-0-NCHW-FP32-B"));
        let find = [&tuned, &twin].map(|key| (key.clone(), timed(&[("A", 1.0), ("B", 2.0)])));
        let today = Rows { find: find.into(), ..Rows::default() };
        let roles = |job: Job| proposed(&[job], &today)[0].members.iter().map(|m| m.role).collect::<Vec<_>>();
        assert_eq!(roles(job(&tuned, &[("A", 1.0)], "A:7")), [Role::Changed, Role::Neighbour]);
        assert_eq!(roles(job(&tuned, &[("C", 1.0)], "C:7")), [Role::Changed]);
    }
}
