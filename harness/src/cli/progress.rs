//! Shows a flow's events on stderr: a bar with an estimate on a terminal, and plain lines in a log.

use std::collections::HashSet;
use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use super::out;
use crate::run::Event;

const PLAIN_INTERVAL: Duration = Duration::from_secs(15);
/// A broad regression would bury the log. The failing tests list the rest.
const MOST_ANNOUNCED: usize = 20;

pub struct Progress {
    bar: Option<ProgressBar>,
    /// When the present phase began, and the launches made before it.
    phase: (&'static str, Instant, u64),
    last_line: Instant,
    notes: HashSet<String>,
    announced: usize,
}

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{prefix:>9} [{bar:30}] {wide_msg}").ok().filter(|_| stderr().is_terminal());
        let bar = style.map(|style| ProgressBar::no_length().with_style(style.progress_chars("=> ")));
        let now = Instant::now();
        Self { bar, phase: ("", now, 0), last_line: now, notes: HashSet::new(), announced: 0 }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Note(note) if self.notes.insert(note.to_owned()) => self.line(&format!("note: {note}")),
            Event::Note(_) => {}
            Event::Warning(warning) => self.line(&format!("warning: {warning}")),
            Event::Progress { phase, done, expected } => self.advance(phase, done, expected),
            Event::Regressed { problem, percent } => {
                self.announce(&format!("regressed: {} by {percent:+.1}%", problem.label()))
            }
            Event::GaveUp { problem, why } => self.announce(&format!("failing: {}: {why}", problem.label())),
        }
    }

    fn announce(&mut self, line: &str) {
        self.announced += 1;
        match self.announced {
            ..=MOST_ANNOUNCED => self.line(line),
            count if count == MOST_ANNOUNCED + 1 => self.line("... and more, which the report will list"),
            _ => {}
        }
    }

    fn line(&self, line: &str) {
        self.bar.as_ref().map_or_else(|| out::note(line), |bar| bar.suspend(|| out::note(line)));
    }

    fn advance(&mut self, phase: &'static str, done: u64, expected: u64) {
        let changed = phase != self.phase.0 || done < self.phase.2;
        if changed {
            self.phase = (phase, Instant::now(), done);
        }
        if self.bar.is_none() && !changed && self.last_line.elapsed() < PLAIN_INTERVAL {
            return;
        }
        let (_, since, before) = self.phase;
        let pace = (done > before).then(|| since.elapsed().as_secs_f64() / (done - before) as f64);
        let left = pace.and_then(|pace| Duration::try_from_secs_f64(pace * expected.saturating_sub(done) as f64).ok());
        let left = left.map_or(String::new(), |left| format!(", about {} left", HumanDuration(left)));
        let message = format!("{done} of about {expected} launches{left}");
        match &self.bar {
            Some(bar) => {
                bar.update(|state| (state.set_len(expected), state.set_pos(done)).0);
                bar.set_prefix(phase);
                bar.set_message(message);
            }
            None => out::note(format_args!("{phase}: {message}")),
        }
        self.last_line = Instant::now();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
