//! `summary.md`: the verdict and the worst few, for a pull-request comment.

use super::view::{self, View};
use crate::outcome::{ProblemResult, SuiteResult, Verdict};
use crate::words;

const ROWS: usize = 10;
const NOTES: usize = 5;
const NAME: usize = 100;
const SENTENCE: usize = 400;
/// GitHub refuses a comment of over 65,536 characters, and a workflow adds a few of its own.
const MOST_BYTES: usize = 60_000;

pub fn summary(view: &View<'_>) -> String {
    let report = view.report;
    let title = format!("## miogate: {} on {}", report.status.name().to_uppercase(), prose(&report.target, NAME));
    let failed = report.checks.iter().filter(|check| !check.passed).take(NOTES);
    let failed = failed.map(|check| format!("{} failed: {}", code(&check.name), prose(&check.message, SENTENCE)));
    let sections = [
        title,
        format!("**{}**", prose(report.headline.trim(), SENTENCE)),
        bullets(view.patterns.iter().map(|sentence| prose(sentence, SENTENCE)).chain(failed)),
        counts(view),
        problems(view),
        suites(view),
        notes(view),
        reproduction(view),
    ];
    let mut text = String::new();
    for section in sections.iter().filter(|section| !section.is_empty() && *section != "****") {
        if text.len() + section.len() < MOST_BYTES {
            text.extend([section.trim_end(), "\n\n"]);
        }
    }
    text + "The run's `index.html` has every problem, with plots.\n"
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}\n")).collect()
}

fn counts(view: &View<'_>) -> String {
    let or_none = |tally: String| if tally.is_empty() { "none".to_owned() } else { tally };
    format!(
        "Suites: {}. Problems: {}.",
        or_none(view::tally_text(view.suites.iter().map(|suite| suite.verdict))),
        or_none(view::tally_text(view.problems.iter().map(|problem| problem.verdict))),
    )
}

/// The first rows under their header, and how many are left out.
fn table<T>(header: &str, items: &[T], row: impl Fn(&T) -> String) -> String {
    if items.is_empty() {
        return String::new();
    }
    let rule = "| --- ".repeat(header.matches('|').count() + 1);
    let rows: String = items.iter().take(ROWS).map(|item| format!("| {} |\n", row(item))).collect();
    let rest = if items.len() > ROWS { format!("\nAnd {} more.", items.len() - ROWS) } else { String::new() };
    format!("| {header} |\n{rule}|\n{rows}{rest}")
}

/// Failures if there are any, and otherwise whatever else is worth a look.
fn problems(view: &View<'_>) -> String {
    let any_fails = view.problems.first().is_some_and(|problem| problem.fails());
    let wanted = |problem: &&ProblemResult| if any_fails { problem.fails() } else { problem.verdict > Verdict::Pass };
    let worst: Vec<&ProblemResult> = view.problems.iter().copied().filter(wanted).collect();
    table("Problem | Verdict | Baseline | Now | Change | Solver", &worst, |problem| {
        let why = problem.error.as_ref().or(problem.excuse.as_ref());
        let why = why.map(|why| format!(": {}", prose(why, NAME))).unwrap_or_default();
        let solver = match view::solver_change(problem) {
            Some((old, new)) => format!("{} to {}", code(old), code(new)),
            None => problem.solver.as_deref().map(code).unwrap_or_default(),
        };
        let (old, new, change) =
            (words::ms(problem.baseline_ms), words::ms(problem.ms), view::change_text(problem.change));
        format!("`{}` | {}{why} | {old} | {new} | {change} | {solver}", problem.command.label(), problem.verdict.name())
    })
}

fn suites(view: &View<'_>) -> String {
    let notable: Vec<&SuiteResult> =
        view.suites.iter().copied().filter(|suite| suite.verdict > Verdict::Pass).collect();
    table("Suite | Verdict | Baseline | Now | Change", &notable, |suite| {
        let (old, new, change) = (words::ms(suite.baseline_ms), words::ms(suite.ms), view::change_text(suite.change));
        format!("{} | {} | {old} | {new} | {change}", code(&suite.name), suite.verdict.name())
    })
}

fn notes(view: &View<'_>) -> String {
    let changed = view.facts().into_iter().filter(|fact| fact.differs);
    let changed: Vec<String> = changed
        .map(|fact| format!("{} {} to {}", fact.name, code(fact.old.as_deref().unwrap_or_default()), code(&fact.new)))
        .collect();
    let differences = (!changed.is_empty()).then(|| format!("Changed since the baseline: {}", changed.join("; ")));
    let notes = &view.report.notes;
    let rest = (notes.len() > NOTES).then(|| format!("And {}.", words::count(notes.len() - NOTES, "more note")));
    bullets(
        differences
            .into_iter()
            .chain(view.drift.clone())
            .chain(notes.iter().take(NOTES).map(|note| prose(note, SENTENCE)))
            .chain(rest),
    )
}

fn reproduction(view: &View<'_>) -> String {
    let Some(worst) = view.problems.first().filter(|problem| problem.fails()) else { return String::new() };
    // The command is one line, so only a command that is itself a fence could end the block.
    let command = view::reproduce(worst);
    let fence = "`".repeat(3 + command.trim_start().bytes().take_while(|&byte| byte == b'`').count());
    format!("To time the worst again:\n\n{fence}sh\n{command}\n{fence}")
}

/// A name in code type if nothing in it could end the span or the cell, and otherwise as prose.
fn code(name: &str) -> String {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || " _-+=.,:/".contains(c));
    if plain && !name.is_empty() { format!("`{}`", words::line(name, NAME)) } else { prose(name, NAME) }
}

/// Text that stays text: no markup, and nothing that GitHub turns into a link, a mention or a reference.
fn prose(text: &str, most: usize) -> String {
    const ZERO_WIDTH_SPACE: &str = "&#8203;";
    let characters: Vec<char> = words::line(text, most).trim().chars().collect();
    let mut safe = String::new();
    for (at, &character) in characters.iter().enumerate() {
        let (before, after) = characters.split_at(at);
        let in_word =
            before.last().is_some_and(|c| c.is_alphanumeric()) && after.get(1).is_some_and(|c| c.is_alphanumeric());
        match character {
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '&' => safe += "&amp;",
            '_' if in_word => safe.push('_'),
            '@' | '#' => safe += &format!("&#{};{ZERO_WIDTH_SPACE}", u32::from(character)),
            ':' if after.starts_with(&[':', '/']) => safe += &format!("{ZERO_WIDTH_SPACE}:"),
            '.' if safe.to_ascii_lowercase().ends_with("www") => safe += &format!("{ZERO_WIDTH_SPACE}."),
            '-' | '+' if at == 0 => safe.extend(['\\', character]),
            '|' | '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => safe += &format!("&#{};", u32::from(character)),
            _ => safe.push(character),
        }
    }
    safe
}
