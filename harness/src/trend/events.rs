//! One commit often moves many series. Steps that can lie between the same two runs are told as one event.

use super::{Series, Step};

pub struct Event<'a> {
    /// The indices of the runs that it lies between.
    pub before: usize,
    pub after: usize,
    pub confirmed: bool,
    /// Largest first.
    pub steps: Vec<(&'a Series, &'a Step)>,
}

/// Newest first. An event has the range of its sharpest step.
pub fn events(all: &[Series]) -> Vec<Event<'_>> {
    let range = |(series, step): &(&Series, &Step)| (series.run(step.before), series.run(step.after));
    let mut steps: Vec<_> =
        all.iter().flat_map(|series| series.fit.steps.iter().map(move |step| (series, step))).collect();
    steps.sort_by(|a, b| b.1.size.abs().total_cmp(&a.1.size.abs()));
    steps.sort_by_key(|step| range(step).1 - range(step).0);
    let mut events: Vec<Event> = Vec::new();
    for step in steps {
        let ((before, after), confirmed) = (range(&step), step.1.confirmed);
        let overlaps =
            |event: &&mut Event| event.confirmed == confirmed && event.before < after && before < event.after;
        match events.iter_mut().filter(overlaps).max_by_key(|event| event.steps.len()) {
            Some(event) => event.steps.push(step),
            None => events.push(Event { before, after, confirmed, steps: vec![step] }),
        }
    }
    events.iter_mut().for_each(|event| event.steps.sort_by(|a, b| b.1.size.abs().total_cmp(&a.1.size.abs())));
    events.sort_by_key(|event| std::cmp::Reverse(event.after));
    events
}
