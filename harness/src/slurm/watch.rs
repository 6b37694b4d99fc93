//! Decides when to stop waiting for a task. Only a result on disk counts as done: Slurm's word is used
//! just to learn that none will come.

use std::collections::BTreeMap;
use std::time::Duration;

use super::commands::Listed;

/// A task that is being requeued can look ended for a moment.
const SETTLING: Duration = Duration::from_secs(2);
/// How long a network file system may take to show here what a node has written.
const FILE_SYSTEM_LAG: Duration = Duration::from_secs(65);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub done: usize,
    pub running: usize,
    pub waiting: usize,
    pub lost: usize,
    /// Why Slurm has not started the first of those that wait.
    pub reason: Option<String>,
}

#[derive(Default)]
struct Task {
    /// As Slurm last listed it.
    listed: Option<Listed>,
    /// When Slurm was first seen to be done with it.
    ended: Option<Duration>,
}

/// The tasks that have no result yet.
pub(super) struct Watch {
    open: BTreeMap<u32, Task>,
    total: usize,
    lost: usize,
}

impl Watch {
    pub fn new(open: &[u32], total: u32) -> Self {
        Self { open: open.iter().map(|&task| (task, Task::default())).collect(), total: total as usize, lost: 0 }
    }

    pub fn is_over(&self) -> bool {
        self.open.is_empty()
    }

    pub fn count_results(&mut self, has_result: impl Fn(u32) -> bool) {
        self.open.retain(|&task, _| !has_result(task));
    }

    /// Takes in a listing made at `now`. Returns the tasks to give up on, each with Slurm's last word for it.
    pub fn observe(&mut self, listing: &BTreeMap<u32, Listed>, now: Duration) -> Vec<(u32, String)> {
        let mut lost = Vec::new();
        self.open.retain(|&number, task| {
            let listed = listing.get(&number);
            task.ended = listed.is_none_or(Listed::has_ended).then(|| task.ended.unwrap_or(now));
            task.listed = listed.cloned().or(task.listed.take());
            let (state, patience) = match task.listed.as_ref() {
                Some(last) if last.state == "NODE_FAIL" || last.state == "PREEMPTED" => (&*last.state, SETTLING),
                Some(last) if last.has_ended() && last.state != "COMPLETED" => (&*last.state, Duration::ZERO),
                // A task that had started, or that ended well, may have a result on its way.
                Some(last) if last.state != "PENDING" => (&*last.state, FILE_SYSTEM_LAG),
                _ => ("CANCELLED", Duration::ZERO),
            };
            let is_lost = task.ended.is_some_and(|ended| now >= ended + patience);
            lost.extend(is_lost.then(|| (number, state.to_owned())));
            !is_lost
        });
        self.lost += lost.len();
        lost
    }

    pub fn progress(&self) -> Progress {
        let listed = || self.open.values().map(|task| task.listed.as_ref());
        let running = listed().flatten().filter(|listed| listed.state != "PENDING").count();
        let reason = listed().flatten().find(|listed| listed.state == "PENDING" && listed.reason != "None");
        Progress {
            done: self.total - self.open.len() - self.lost,
            running,
            waiting: self.open.len() - running,
            lost: self.lost,
            reason: reason.map(|listed| listed.reason.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which one task is given up on, if it is listed in these states a second apart
    /// and stays in the last. An empty state is no listing.
    fn given_up(states: &[&str]) -> Option<(usize, String)> {
        let mut watch = Watch::new(&[1], 1);
        (0..200).find_map(|second| {
            let state = states[second.min(states.len() - 1)];
            let listed = (!state.is_empty()).then(|| (1, Listed { state: state.into(), reason: String::new() }));
            let lost = watch.observe(&listed.into_iter().collect(), Duration::from_secs(second as u64));
            lost.into_iter().next().map(|(_, state)| (second, state))
        })
    }

    #[test]
    fn a_requeued_task_is_waited_for() {
        assert_eq!(given_up(&["RUNNING", "NODE_FAIL", "PENDING", "RUNNING", "PREEMPTED", "REQUEUED", "PENDING"]), None);
    }

    #[test]
    fn a_task_that_ends_badly_or_vanishes_is_lost_soon() {
        assert_eq!(given_up(&["RUNNING", "TIMEOUT", ""]), Some((1, "TIMEOUT".into())));
        assert_eq!(given_up(&["RUNNING", "NODE_FAIL"]), Some((3, "NODE_FAIL".into())));
        assert_eq!(given_up(&["PENDING", ""]), Some((1, "CANCELLED".into())));
    }

    #[test]
    fn a_good_ending_is_no_result_but_earns_time_for_one_to_show() {
        assert_eq!(given_up(&["RUNNING", "COMPLETED"]), Some((66, "COMPLETED".into())));
        assert_eq!(given_up(&["RUNNING", ""]), Some((66, "RUNNING".into())));
    }
}
