//! The state of a run: its header with its entries applied. A live run and a reader of its journal build the same one.

use std::collections::{BTreeMap, BTreeSet};

use super::{Adoption, Ending, Entry, Header, Launched, Time};
use crate::gate::Gate;

#[derive(Clone, Debug)]
pub struct Tally {
    pub header: Header,
    pub gate: Gate,
    /// By problem.
    pub samples: Vec<Vec<Sample>>,
    /// The solver of each problem's latest sample, and the other build's in a paired run.
    pub solvers: Vec<[Option<String>; 2]>,
    /// The cards that samples name.
    pub cards: Vec<String>,
    pub errors: BTreeMap<usize, GivenUp>,
    /// Why each card was set aside.
    pub set_aside: BTreeMap<String, String>,
    /// With their shape.
    pub adoptions: Vec<(usize, Adoption)>,
    pub verified: BTreeSet<usize>,
    pub launches: u64,
    pub failed_launches: u64,
    /// Driver time by shape, and wall time in all.
    pub shape_seconds: BTreeMap<usize, f64>,
    pub seconds: f64,
    pub notes: Vec<String>,
    /// `None` while it runs, and after it was killed.
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub card: usize,
    pub ms: f64,
    pub old_ms: Option<f64>,
    /// As in [`Time`].
    pub wall: Option<(f64, Option<u32>)>,
}

#[derive(Clone, Debug)]
pub struct GivenUp {
    card: String,
    pub why: String,
    pub log: Option<String>,
    pub reference: bool,
}

impl Tally {
    pub fn new(header: Header) -> Self {
        Self {
            gate: Gate::new(header.design.clone()),
            samples: vec![Vec::new(); header.problems.len()],
            solvers: vec![[None, None]; header.problems.len()],
            cards: header.environment.cards.clone(),
            errors: BTreeMap::new(),
            set_aside: BTreeMap::new(),
            adoptions: Vec::new(),
            verified: BTreeSet::new(),
            launches: 0,
            failed_launches: 0,
            shape_seconds: BTreeMap::new(),
            seconds: 0.0,
            notes: header.notes.clone(),
            ending: None,
            header,
        }
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Launched { shape, card, launches, seconds, result } => {
                self.launches = self.launches.saturating_add(launches);
                shape.into_iter().for_each(|shape| *self.shape_seconds.entry(shape).or_default() += seconds);
                match result {
                    _ if self.set_aside.contains_key(&card) => {}
                    Launched::Timed(times) => times.into_iter().for_each(|time| self.add(&card, time)),
                    Launched::Tuned(adoptions) => self.adoptions.extend(shape.into_iter().cycle().zip(adoptions)),
                    Launched::Verified(cases) => self.verified.extend(cases),
                    Launched::Failed { .. } => self.failed_launches += 1,
                    Launched::Probed => {}
                }
            }
            Entry::GaveUp { case, card, why, log, reference } => {
                self.errors.insert(case, GivenUp { card, why, log, reference });
                self.gate.abandon(case);
            }
            Entry::SetAside { card, why } => {
                self.forget(&card);
                self.set_aside.insert(card, why);
            }
            Entry::Note(note) => self.notes.push(note),
            Entry::Resumed => {
                self.ending = None;
                // With no card left, the fault was likelier the machine's, and may since have been mended.
                if self.header.environment.cards.iter().all(|card| self.set_aside.contains_key(card)) {
                    self.set_aside.clear();
                }
            }
            Entry::Ended { ending, seconds } => (self.ending, self.seconds) = (Some(ending), self.seconds + seconds),
        }
    }

    fn add(&mut self, card: &str, Time { case, ms, solver, old, wall }: Time) {
        let card = self.cards.iter().position(|known| known == card).unwrap_or_else(|| {
            self.cards.push(card.to_owned());
            self.cards.len() - 1
        });
        let (old_ms, old_solver) = old.unzip();
        self.samples[case].push(Sample { card, ms, old_ms, wall });
        self.solvers[case] = [solver, old_solver.flatten()];
        self.gate.observe(case, ms.ln(), old_ms.map(f64::ln));
    }

    /// Judges afresh, as if the card had never been used.
    fn forget(&mut self, card: &str) {
        self.errors.retain(|_, error| error.card != card);
        self.gate = Gate::new(self.header.design.clone());
        for (case, samples) in self.samples.iter_mut().enumerate() {
            samples.retain(|sample| self.cards[sample.card] != card);
            samples.iter().for_each(|sample| self.gate.observe(case, sample.ms.ln(), sample.old_ms.map(f64::ln)));
        }
        self.errors.keys().for_each(|&case| self.gate.abandon(case));
    }

    /// Whether a problem has certainly failed.
    pub fn is_red(&self) -> bool {
        self.gate.failures() > 0 || self.errors.values().any(|error| !error.reference)
    }

    pub fn is_complete(&self) -> bool {
        self.ending == Some(Ending::Complete)
    }
}
