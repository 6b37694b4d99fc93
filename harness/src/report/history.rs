//! History in words, for the terminal and the page alike, and `history.html`.

use std::fmt::Write;

use askama::Template;

use super::plot::Scale;
use super::view::{self, NAME};
use crate::outcome::Environment;
use crate::trend::{self, Event, History, Series, Step, Subject, percent};
use crate::words;

const STEPS_NAMED: usize = 5;
const CHARTS: usize = 120;
/// Up to this many charts, each run is a dot with a tooltip.
const CHARTS_WITH_DOTS: usize = 12;

/// The series that were asked for, largest slowdown first.
#[derive(Template)]
#[template(path = "history.html", whitespace = "minimize")]
pub struct Story<'a> {
    pub target: &'a str,
    pub history: &'a History,
    pub series: &'a [Series],
    /// The runs that were left out, and why.
    pub excluded: &'a [(Environment, String)],
}

/// One event in words.
pub struct Told {
    pub title: String,
    /// What differs between the runs on its two sides, and then its largest steps.
    pub lines: Vec<String>,
    tone: &'static str,
}

fn tone(size: f64) -> &'static str {
    if size > 0.0 { "slower" } else { "faster" }
}

impl Story<'_> {
    pub fn span(&self) -> String {
        let days = self.history.runs.iter().map(|run| run.environment.started);
        let [first, last] = [days.clone().min(), days.max()].map(|day| words::day(day.unwrap_or(0)));
        format!("{} from {first} to {last}", words::count(self.history.runs.len(), "run"))
    }

    fn environment(&self, run: usize) -> &Environment {
        &self.history.runs[run].environment
    }

    /// The commits, as `git log` takes them, and the days that a change lies between.
    fn between(&self, before: usize, after: usize) -> String {
        let (old, new) = (self.environment(before), self.environment(after));
        let days = format!("{} to {}", words::day(old.started), words::day(new.started));
        match old.commit.as_deref().zip(new.commit.as_deref()) {
            Some((old, new)) if old == new => format!("at the one commit {}, {days}", words::commit(old)),
            Some((old, new)) => format!("in {}..{}, {days}", words::commit(old), words::commit(new)),
            None => format!("between the runs {} and {}, {days}", name(&old.id), name(&new.id)),
        }
    }

    /// Newest first.
    pub fn events(&self) -> Vec<Told> {
        trend::events(self.series).iter().map(|event| self.tell(event)).collect()
    }

    fn tell(&self, event: &Event<'_>) -> Told {
        let facts = view::facts(Some(self.environment(event.before)), self.environment(event.after));
        let changed = facts.into_iter().filter(|fact| fact.differs && fact.name != "Commit");
        let changed: Vec<String> = changed
            .map(|fact| format!("{} {} -> {}", fact.name, name(&fact.old.unwrap_or_default()), name(&fact.new)))
            .collect();
        let mut lines = Vec::from_iter((!changed.is_empty()).then(|| format!("Also changed: {}", changed.join("; "))));
        lines.extend(event.steps.iter().take(STEPS_NAMED).map(|(series, step)| self.step_text(series, step)));
        if let Some((_, next)) = event.steps.get(STEPS_NAMED) {
            lines.push(format!(
                "and {} more, of which the largest is {:+.1}%",
                event.steps.len() - STEPS_NAMED,
                percent(next.size)
            ));
        }
        let kind = if event.confirmed { "Step" } else { "Unconfirmed step" };
        let title = format!("{kind} {}", self.between(event.before, event.after));
        Told { title, lines, tone: if event.confirmed { tone(event.steps[0].1.size) } else { "inconclusive" } }
    }

    fn step_text(&self, series: &Series, step: &Step) -> String {
        let cause = self.history.cause(series, step);
        let mut text = format!("{:+.1}% {}", percent(step.size), name(&series.name));
        if cause.edited {
            return text + ", whose problems were edited";
        }
        if let Some((problem, size)) = cause.mover {
            let _ = write!(text, ", led by {} ({:+.1}%)", problem.label(), percent(size));
        }
        text.extend(cause.solvers.map(|(old, new)| format!(", solver {} -> {}", name(old), name(new))));
        text
    }

    /// Largest first.
    pub fn drifts(&self) -> Vec<String> {
        let all = self.series.iter().flat_map(|series| series.fit.drifts.iter().map(move |drift| (series, drift)));
        let mut drifts: Vec<_> = all.map(|(series, drift)| (drift.last - drift.first, series, &drift.points)).collect();
        drifts.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        let text = |(size, series, points): (f64, &Series, &std::ops::Range<usize>)| {
            let when = self.between(series.run(points.start), series.run(points.end - 1));
            format!("{:+.1}% {}, over {} runs {when}", percent(size), name(&series.name), points.len())
        };
        drifts.into_iter().map(text).collect()
    }

    pub const RUN_COLUMNS: [&'static str; 6] = ["Run", "Started", "Commit", "MIOpen", "ROCm", "Golden"];

    pub fn run_cells(&self, run: usize) -> Vec<String> {
        let facts = view::facts(None, self.environment(run));
        let cell = |column| facts.iter().find(|fact| fact.name == column).map(|fact| name(&fact.new));
        Self::RUN_COLUMNS.into_iter().filter_map(cell).collect()
    }

    fn charts(&self) -> Vec<Chart> {
        self.series.iter().take(CHARTS).map(|series| self.chart(series)).collect()
    }

    fn chart(&self, series: &Series) -> Chart {
        let last = self.history.runs.len() - 1;
        let x = Scale::over([0.0, last as f64], 0.0, (62.0, 1136.0));
        let x_of = |point: usize| x.at(series.run(point) as f64);
        let levels = series.fit.pieces.iter().flat_map(|piece| [piece.first.exp(), piece.last.exp()]);
        let y = Scale::over(series.points.iter().map(|(_, ms)| *ms).chain(levels), 0.08, (138.0, 24.0));
        let line = |piece: &trend::Piece| {
            let [(x1, y1), (x2, y2)] = [(piece.points.start, piece.first), (piece.points.end - 1, piece.last)]
                .map(|(point, log)| (x_of(point), y.at(log.exp())));
            (
                if series.fit.drifts.contains(piece) { tone(piece.last - piece.first) } else { "steady" },
                format!("M{x1} {y1}L{x2} {y2}"),
            )
        };
        let mark = |step: &Step| Mark {
            tone: if step.confirmed { tone(step.size) } else { "inconclusive" },
            left: x_of(step.before),
            right: x_of(step.after),
            label: format!("{:+.1}%", percent(step.size)),
            tip: self.between(series.run(step.before), series.run(step.after)),
        };
        let dot = |&(run, ms): &(usize, f64)| {
            (x.at(run as f64), y.at(ms), format!("{}: {}", words::ms(Some(ms)), self.run_cells(run).join(", ")))
        };
        let mut ticks: Vec<usize> = (0..=6).map(|sixth| last * sixth / 6).collect();
        ticks.dedup();
        Chart {
            name: name(&series.name),
            about: match series.subject {
                Subject::Problem(problem) => words::describe(&self.history.problems[problem]),
                Subject::Suite(_) => String::new(),
            },
            tone: if series.has_moved() { tone(series.change()) } else { "steady" },
            summary: summary(series),
            trace: series.points.iter().map(|&(run, ms)| format!("{},{} ", x.at(run as f64), y.at(ms))).collect(),
            dots: series.points.iter().filter(|_| self.series.len() <= CHARTS_WITH_DOTS).map(dot).collect(),
            lines: series.fit.pieces.iter().map(line).collect(),
            marks: series.fit.steps.iter().map(mark).collect(),
            days: ticks.into_iter().map(|run| (x.at(run as f64), words::day(self.environment(run).started))).collect(),
            times: y.ticks().map(|ms| (y.at(ms), words::number(ms))).to_vec(),
        }
    }
}

fn summary(series: &Series) -> String {
    let (first, last) = series.ends_ms().unzip();
    format!("{} to {}, {:+.1}%", words::ms(first), words::ms(last), percent(series.change()))
}

struct Chart {
    name: String,
    about: String,
    tone: &'static str,
    summary: String,
    trace: String,
    dots: Vec<(f64, f64, String)>,
    /// The tone and the path of each fitted piece.
    lines: Vec<(&'static str, String)>,
    marks: Vec<Mark>,
    /// The labels of the two axes, each with its place.
    days: Vec<(f64, String)>,
    times: Vec<(f64, String)>,
}

/// The range that a step lies in.
struct Mark {
    tone: &'static str,
    left: f64,
    right: f64,
    label: String,
    tip: String,
}

/// A series' shape in a few characters. A rise of under a tenth does not fill their height.
pub fn sparkline(series: &Series) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    const WIDTH: usize = 24;
    let level = |part: &[(usize, f64)]| crate::gate::median(&mut part.iter().map(|(_, ms)| *ms).collect::<Vec<_>>());
    let levels: Vec<f64> = series.points.chunks(series.points.len().div_ceil(WIDTH).max(1)).map(level).collect();
    let floor = levels.iter().copied().fold(f64::MAX, f64::min);
    let scale = Scale::over(levels.iter().copied().chain([floor * 1.1]), 0.0, (0.0, 7.0));
    levels.iter().map(|&ms| BARS[scale.at(ms).round() as usize]).collect()
}

fn name(text: &str) -> String {
    words::line(text, NAME)
}
