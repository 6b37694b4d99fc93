//! Which solver wins where in a find-db, and by how much.

use std::collections::HashMap;

use serde::Serialize;

use super::record::{self, Timed};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Standings {
    pub keys: usize,
    /// Those with most wins first.
    pub solvers: Vec<Standing>,
    /// The keys that the naive fallback wins, slowest first. Each lacks a real solver or a good tuning.
    pub naive: Vec<NaiveWin>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Standing {
    pub solver: String,
    /// Keys that list it.
    pub listed: usize,
    pub wins: usize,
    /// Wins where no other solver has a time.
    pub unopposed: usize,
    /// The runner-up's time over its own, in its opposed wins.
    pub median_lead: Option<f64>,
    pub greatest_lead: Option<f64>,
    /// Its wins by filter, layout, type and direction, most first.
    pub wins_by_class: Vec<ClassWins>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassWins {
    pub class: String,
    pub wins: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NaiveWin {
    pub key: String,
    pub ms: f64,
    pub runner_up: Option<String>,
    pub runner_up_ms: Option<f64>,
}

#[derive(Default)]
struct Tally<'a> {
    listed: usize,
    leads: Vec<f64>,
    classes: HashMap<[&'a str; 4], usize>,
}

/// Failed measurements are left out: they win in MIOpen, but say nothing about a solver.
pub fn standings<'a>(rows: impl IntoIterator<Item = (&'a str, &'a str)>) -> Standings {
    let mut all = Standings::default();
    let mut tallies: HashMap<&str, Tally> = HashMap::new();
    for (key, text) in rows {
        all.keys += 1;
        let mut ranked = record::ranked(text);
        ranked.retain(Timed::is_measured);
        ranked.iter().for_each(|entry| tallies.entry(entry.solver).or_default().listed += 1);
        let Some(winner) = ranked.first() else { continue };
        let (second, tally) = (ranked.get(1), tallies.entry(winner.solver).or_default());
        tally.leads.extend(second.map(|second| second.ms / winner.ms));
        *tally.classes.entry(class_of(key)).or_default() += 1;
        if winner.is_naive() {
            let (runner_up, runner_up_ms) = second.map(|second| (second.solver.to_owned(), second.ms)).unzip();
            all.naive.push(NaiveWin { key: key.to_owned(), ms: winner.ms, runner_up, runner_up_ms });
        }
    }
    all.solvers = tallies.into_iter().map(|(solver, tally)| standing(solver, tally)).collect();
    all.solvers.sort_by(|a, b| b.wins.cmp(&a.wins).then_with(|| a.solver.cmp(&b.solver)));
    all.naive.sort_by(|a, b| b.ms.total_cmp(&a.ms).then_with(|| a.key.cmp(&b.key)));
    all
}

fn standing(solver: &str, Tally { listed, mut leads, classes }: Tally) -> Standing {
    leads.sort_by(f64::total_cmp);
    let wins = classes.values().sum::<usize>();
    let mut wins_by_class: Vec<_> =
        classes.into_iter().map(|(class, wins)| ClassWins { class: class.join(" "), wins }).collect();
    wins_by_class.sort_by(|a, b| b.wins.cmp(&a.wins).then_with(|| a.class.cmp(&b.class)));
    let middle = |at: usize| leads.get(at / 2).copied();
    Standing {
        solver: solver.to_owned(),
        listed,
        wins,
        unopposed: wins - leads.len(),
        median_lead: middle(leads.len()).zip(middle(leads.len().saturating_sub(1))).map(|(a, b)| a.midpoint(b)),
        greatest_lead: leads.last().copied(),
        wins_by_class,
    }
}

/// Filter, layout, type and direction.
fn class_of(key: &str) -> [&str; 4] {
    let filter = key.split('-').find(|field| field.contains('x'));
    let mut tail = key.split('_').next().unwrap_or_default().rsplit('-');
    let [direction, data_type, layout] = [tail.next(), tail.next(), tail.next()];
    [filter, layout, data_type, direction].map(Option::unwrap_or_default)
}
