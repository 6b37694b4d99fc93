//! `results.csv`: a row for each problem, worst first.

use std::io::{self, Write};

use super::view::{MESSAGE, View};
use crate::table::text_cell;
use crate::words;

const COLUMNS: [&str; 15] = [
    "key",
    "command",
    "suites",
    "verdict",
    "samples",
    "ms",
    "baseline_ms",
    "change_percent",
    "change_low_percent",
    "change_high_percent",
    "threshold_percent",
    "solver",
    "baseline_solver",
    "excuse",
    "error",
];

pub fn write(view: &View<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(COLUMNS)?;
    let optional = |value: &Option<String>| text_cell(&words::line(value.as_deref().unwrap_or_default(), MESSAGE));
    let time = |ms: Option<f64>| ms.map(|ms| format!("{}", ms as f32)).unwrap_or_default();
    for problem in &view.problems {
        let change = problem.change.map(|change| [change.percent, change.low, change.high]);
        let [percent, low, high] = change.map(|bounds| bounds.map(|value| format!("{value:.2}"))).unwrap_or_default();
        table.write_record([
            optional(&problem.key),
            text_cell(&problem.command.to_string()),
            text_cell(&words::line(&problem.suites.join(" "), usize::MAX)),
            problem.verdict.name().to_owned(),
            problem.samples.to_string(),
            time(problem.ms),
            time(problem.baseline_ms),
            percent,
            low,
            high,
            super::failure::limit(problem).to_string(),
            optional(&problem.solver),
            optional(&problem.baseline_solver),
            optional(&problem.excuse),
            optional(&problem.error),
        ])?;
    }
    table.flush()
}
