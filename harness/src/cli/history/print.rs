//! History on the terminal and as JSON.

use serde_json::{Value, json};

use crate::cli::out;
use crate::report::{Story, sparkline};
use crate::trend::{Series, Subject, percent};
use crate::words;

const SERIES: usize = 100;
const EVENTS: usize = 20;
/// One series' table has its newest runs, and those on both sides of each step.
const RUNS: usize = 20;

pub fn text(story: &Story<'_>) {
    out::say(format_args!("{}: {}\n", words::line(story.target, 255), story.span()));
    if !story.series.is_empty() {
        out::table(&["Name", "Runs", "First", "Now", "Change", "Trend", ""], story.series.iter().take(SERIES).map(row));
        say_rest(story.series.len(), SERIES);
    }
    if let [only] = story.series {
        out::say("");
        runs(story, only);
    }
    let (events, drifts) = (story.events(), story.drifts());
    for event in events.iter().take(EVENTS) {
        out::say(format_args!("\n{}\n  {}", event.title, event.lines.join("\n  ")));
    }
    say_rest(events.len(), EVENTS);
    if !drifts.is_empty() {
        out::say(format_args!("\nSlow drift\n  {}", drifts[..drifts.len().min(EVENTS)].join("\n  ")));
        say_rest(drifts.len(), EVENTS);
    } else if events.is_empty() {
        let few = story.history.runs.len() < 6;
        out::say(if few { "\nThere are too few runs to confirm a step." } else { "\nNo step and no drift." });
    }
    for (run, reason) in story.excluded {
        out::say(format_args!("Excluded {}: {}", words::line(&run.id, 255), words::line(reason, 400)));
    }
}

fn say_rest(all: usize, shown: usize) {
    if all > shown {
        out::say(format_args!("... and {} more, which --format json lists", all - shown));
    }
}

fn row(series: &Series) -> Vec<String> {
    let (first, last) = series.ends_ms().unzip();
    let confirmed = series.fit.steps.iter().filter(|step| step.confirmed).count();
    let marks = [
        (confirmed > 0).then(|| words::count(confirmed, "step")),
        (!series.fit.drifts.is_empty()).then(|| "drift".to_owned()),
        (confirmed < series.fit.steps.len()).then(|| "unconfirmed step".to_owned()),
    ];
    vec![
        words::line(&series.name, 255),
        series.points.len().to_string(),
        words::ms(first),
        words::ms(last),
        format!("{:+.1}%", percent(series.change())),
        sparkline(series),
        marks.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ]
}

fn runs(story: &Story<'_>, series: &Series) {
    let steps = &series.fit.steps;
    let shown = |point: &usize| {
        point + RUNS >= series.points.len()
            || steps.iter().any(|step| [step.before, step.at, step.after].contains(point))
    };
    let row = |point: usize| {
        let (run, ms) = series.points[point];
        let solver = match series.subject {
            Subject::Problem(problem) => story.history.solver(run, problem).map(|solver| words::line(solver, 255)),
            Subject::Suite(_) => None,
        };
        let step =
            steps.iter().find(|step| step.at == point).map(|step| format!("<- step {:+.1}%", percent(step.size)));
        let remarks = solver.into_iter().chain(step).collect::<Vec<_>>().join(" ");
        [story.run_cells(run), vec![words::ms(Some(ms)), remarks]].concat()
    };
    let rows: Vec<Vec<String>> = (0..series.points.len()).filter(shown).map(row).collect();
    let count = rows.len();
    out::table(&[&Story::RUN_COLUMNS[..], &["Time", ""]].concat(), rows);
    say_rest(series.points.len(), count);
}

pub fn json(story: &Story<'_>) -> Value {
    let runs: Vec<_> = story.history.runs.iter().map(|run| &run.environment).collect();
    let excluded: Vec<Value> =
        story.excluded.iter().map(|(run, reason)| json!({"id": run.id, "reason": reason})).collect();
    let mut all = json!({"target": story.target, "runs": runs, "excluded": excluded});
    all["series"] = story.series.iter().map(|series| series_json(story, series)).collect();
    all
}

fn series_json(story: &Story<'_>, series: &Series) -> Value {
    let history = story.history;
    let run = |point: usize| {
        let run = &history.runs[series.run(point)].environment;
        json!({"id": run.id, "commit": run.commit})
    };
    let mut times = vec![None; history.runs.len()];
    series.points.iter().for_each(|&(run, ms)| times[run] = Some(ms));
    let steps = series.fit.steps.iter().map(|step| {
        json!({"percent": percent(step.size), "confirmed": step.confirmed, "before": run(step.before), "after": run(step.after)})
    });
    let drifts = series.fit.drifts.iter().map(|drift| {
        json!({"percent": percent(drift.last - drift.first), "first": run(drift.points.start), "last": run(drift.points.end - 1)})
    });
    let (kind, command) = match series.subject {
        Subject::Suite(_) => ("suite", None),
        Subject::Problem(problem) => ("problem", Some(&history.problems[problem])),
    };
    json!({
        "name": series.name,
        "kind": kind,
        "command": command,
        "ms": times,
        "steps": Value::from_iter(steps),
        "drifts": Value::from_iter(drifts),
    })
}
