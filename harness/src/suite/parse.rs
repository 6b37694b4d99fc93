//! Suite files as people have them: plain lists, pasted logs, shell scripts and find-db lines.
//! Every line becomes problems or a finding, unless it is blank or a comment.

use std::collections::HashMap;

use super::{Finding, Layer, Severity, Suite};
use crate::error::{Error, Result, quoted};
use crate::problem::{Invocation, PROGRAM, Problem};

const SHELL_WORDS: [&str; 8] = ["export", "set", "unset", "cd", "echo", "source", "sleep", "exit"];
/// A file with more bad lines than this is not a suite, and reading on would only fill the memory.
const MOST_FINDINGS: usize = 100_000;
/// How the finding that says so begins.
pub const STOPPED: &str = "reading stopped";
/// For lines joined by backslashes.
const LONGEST_COMMAND: usize = 64 << 10;

/// What one line holds.
#[derive(Debug, Default)]
pub struct Line {
    pub problems: Vec<Problem>,
    /// What the line says that will have no effect.
    pub notes: Vec<String>,
}

/// The suite in `text`, less the lines that are errors, and the findings in line order.
pub fn parse(name: &str, text: &str) -> (Suite, Vec<Finding>) {
    let mut layers: Vec<Layer> = Vec::new();
    let mut known: HashMap<Problem, usize> = HashMap::new();
    let mut findings = Vec::new();
    // A note is given once, at its first line, with the number of lines that it is about.
    let mut notes: HashMap<String, (usize, usize)> = HashMap::new();
    for (line, command) in logical_lines(text) {
        if findings.len() + notes.len() >= MOST_FINDINGS {
            let cause = format!("{STOPPED} at line {line}, after {MOST_FINDINGS} bad lines");
            let help = "check that this is a suite; `miogate import` makes one from an application's log";
            findings.push(Finding::new(Severity::Error, Error::input(cause).help(help)));
            break;
        }
        let read = read_line(&command).unwrap_or_else(|error| {
            findings.push(Finding::new(Severity::Error, error.at_line(line)));
            Line::default()
        });
        for note in read.notes {
            notes.entry(note).or_insert((line, 0)).1 += 1;
        }
        for problem in read.problems {
            let index = *known.entry(problem).or_insert_with_key(|problem| {
                layers.push(Layer { problem: problem.clone(), count: 0, line });
                layers.len() - 1
            });
            layers[index].count += 1;
        }
    }
    for (note, (line, lines)) in notes {
        let note = if lines > 1 { format!("{note} ({lines} lines)") } else { note };
        findings.push(Finding::new(Severity::Warning, Error::input(note).at_line(line)));
    }
    findings.sort_by(|a, b| (a.line, &a.message).cmp(&(b.line, &b.message)));
    (Suite { name: name.to_owned(), layers }, findings)
}

/// Lines joined where they end in a backslash, each with the number of its first line.
pub fn logical_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let mut lines = text.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')).zip(1..);
    std::iter::from_fn(move || {
        let (first, number) = lines.next()?;
        let mut joined = first.to_owned();
        while !is_comment(first) && joined.ends_with('\\') {
            joined.pop();
            joined.push(' ');
            joined += lines.next().map_or("", |(line, _)| line);
        }
        Some((number, joined))
    })
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

/// Understands one line of a suite or a log.
pub fn read_line(line: &str) -> Result<Line> {
    let line = line.trim();
    if line.is_empty() || is_comment(line) {
        return Ok(Line::default());
    }
    if line.len() > LONGEST_COMMAND {
        return Err(Error::input(format!("this command is over the length limit of {} KiB", LONGEST_COMMAND >> 10))
            .help("check the backslashes that continue it"));
    }
    let first = line.split_whitespace().next().unwrap_or_default();
    if let Some((key, _)) = first.split_once('=').filter(|_| first.starts_with(|c: char| c.is_ascii_digit())) {
        return Ok(Line { problems: vec![Problem::from_key(key)?], notes: Vec::new() });
    }
    let shell_only = || Line { notes: vec![format!("shell code is not run: {}", quoted(line))], ..Line::default() };
    if SHELL_WORDS.contains(&first) && !line.contains(['&', ';']) {
        return Ok(shell_only());
    }
    let (prefix, command) = split_at_program(line);
    let mut words = split(command)?;
    let mut variables: Vec<String> = prefix.split_whitespace().filter_map(variable_set_by).collect();
    let leading = words.iter().map_while(|word| variable_set_by(word)).count();
    variables.extend(words.drain(..leading).filter_map(|word| variable_set_by(&word)));
    if words.is_empty() && !variables.is_empty() {
        return Ok(shell_only());
    }
    let mut notes: Vec<String> =
        variables.iter().map(|name| format!("{name} is not set for the driver; pass it with --env")).collect();
    if prefix.is_empty() {
        match words.first().map(String::as_str) {
            Some(word) if word.starts_with('$') => drop(words.remove(0)),
            Some(word) if word.starts_with('-') => {
                notes.push("flags with no operation are read as conv, which is FP32".to_owned());
                words.insert(0, "conv".to_owned());
            }
            Some(word) if Invocation::is_operation(word) => {}
            word => {
                let miscased = word.is_some_and(|word| Invocation::is_operation(&word.to_lowercase()))
                    || line.to_lowercase().contains(&format!("{} ", PROGRAM.to_lowercase()));
                return Err(Error::input(format!("{} is not a driver command", quoted(line))).help(if miscased {
                    "letter case matters, as it does to the driver: write `MIOpenDriver conv -n ...`"
                } else {
                    "restore the start of the line (`MIOpenDriver conv -n ...`), or comment it out with #"
                }));
            }
        }
    }
    let invocation = Invocation::parse(&words)?;
    if words.len() == 1 {
        return Err(Error::input(format!("{} has no flags, so it looks cut short", quoted(&words[0])))
            .help("give the sizes of the problem, or delete the line"));
    }
    notes.extend(invocation.notes.iter().cloned());
    Ok(Line { problems: invocation.problems().collect(), notes })
}

/// Splits after the program's name. The first part is empty if the line has none.
fn split_at_program(line: &str) -> (&str, &str) {
    let after = |(at, _): (usize, &str)| {
        let rest = &line[at + PROGRAM.len()..];
        let rest = rest.strip_prefix(".exe").unwrap_or(rest).trim_start_matches([':', '"', '\'']);
        (rest.is_empty() || rest.starts_with(char::is_whitespace)).then_some(line.len() - rest.len())
    };
    line.split_at(line.match_indices(PROGRAM).find_map(after).unwrap_or(0))
}

/// The words of one shell command, without its comment and its redirections.
fn split(command: &str) -> Result<Vec<String>> {
    let mut words = if command.contains(['"', '\'', '\\', '#']) {
        shell_words::split(&command.replace('\u{a0}', " "))
            .map_err(|_| Error::input("a quote is not closed").help("close or remove the quote"))?
    } else {
        command.split_whitespace().map(str::to_owned).collect()
    };
    let ends_command =
        |word: &String| word.trim_start_matches(['1', '2']).starts_with('>') || word.starts_with(['|', '&', ';']);
    let rest = words.split_off(words.iter().position(ends_command).unwrap_or(words.len()));
    if rest.iter().any(|word| word.contains(PROGRAM) || Invocation::is_operation(word)) {
        return Err(Error::input("this line holds several commands").help("put each on a line of its own"));
    }
    if let Some(last) = words.last_mut().filter(|last| last.ends_with(';')) {
        last.pop();
    }
    Ok(words)
}

/// The name in a `NAME=value` word.
fn variable_set_by(word: &str) -> Option<String> {
    let (name, _) = word.split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| name.to_owned())
}
