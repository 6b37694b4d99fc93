//! The commands that MIOpen logs under `MIOPEN_ENABLE_LOGGING_CMD=1`, one for each call, among an application's
//! other output. They are not quite what the driver needs to repeat the call, so they are corrected here.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use memchr::memmem::Finder;

use super::Workload;
use crate::error::{Error, Result, quoted};
use crate::problem::{Invocation, PROGRAM, Problem};
use crate::suite::{self, Line};

/// A command is at the end of its line, so of a longer line only this much is kept.
const TAIL: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    /// With the `-F` that the name of the logging function implies, for logs that give none.
    Call(Option<&'static str>),
    Search,
    /// No log prefix: a list of commands, or the driver's echo of its own arguments.
    Bare,
}

/// A distinct command. Logs repeat a few hundred of them millions of times, so each is parsed once.
struct Seen {
    line: usize,
    count: u64,
}

pub(super) fn read(file: &str, text: impl BufRead, workload: &mut Workload) -> Result<()> {
    let mut commands = Vec::from_iter(distinct_commands(text)?);
    commands.sort_by_key(|(key, seen)| (seen.line, key.1.clone()));
    let is_log = commands.iter().any(|((origin, _), _)| *origin != Origin::Bare);
    let mut searches = Vec::new();
    for ((origin, command), Seen { line, count }) in commands {
        let read = match origin {
            Origin::Search => {
                searches.push((logged(&command, None), line, count));
                continue;
            }
            Origin::Call(direction) => logged(&command, direction),
            Origin::Bare if is_log => Err(Error::input("a command without MIOpen's log prefix is not a call")),
            Origin::Bare => suite::read_line(&format!("{PROGRAM} {command}")),
        };
        match read {
            Ok(Line { problems, notes }) => {
                problems.iter().for_each(|problem| workload.add(problem, count));
                notes.iter().for_each(|note| workload.notes.add(file, Error::input(note).at_line(line), count));
            }
            Err(error) => workload.unused.add(file, error.at_line(line), count),
        }
    }
    let used: HashSet<Problem> = workload.index.keys().cloned().collect();
    for (search, line, count) in searches {
        let why = if search.is_ok_and(|search| search.problems.iter().all(|problem| used.contains(problem))) {
            "a search for a solver (LogCmdFind) is not a use of the layer"
        } else {
            "a problem that was searched for (LogCmdFind) but never run is not a layer"
        };
        workload.unused.add(file, Error::input(why).at_line(line), count);
    }
    Ok(())
}

fn distinct_commands(mut text: impl BufRead) -> Result<HashMap<(Origin, String), Seen>> {
    let mut commands: HashMap<(Origin, String), Seen> = HashMap::new();
    let (program, mut held, mut line) = (Finder::new(PROGRAM), Vec::new(), 1);
    loop {
        let bytes = text.fill_buf().map_err(Error::unreadable)?;
        // A progress bar ends its lines with `\r`.
        let end = memchr::memchr2(b'\n', b'\r', bytes);
        let (at_end, ends_line) = (bytes.is_empty(), end.is_some_and(|end| bytes[end] == b'\n'));
        held.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
        let length = end.map_or(bytes.len(), |end| end + 1);
        text.consume(length);
        if end.is_none() && !at_end {
            held.drain(..held.len().saturating_sub(TAIL));
            continue;
        }
        if program.find(&held).is_some() {
            for (origin, command) in commands_in(&String::from_utf8_lossy(&held)) {
                commands.entry((origin, command.to_owned())).or_insert(Seen { line, count: 0 }).count += 1;
            }
        } else if is_nameless_command(&held) {
            let command = String::from_utf8_lossy(held.trim_ascii()).into_owned();
            commands.entry((Origin::Bare, command)).or_insert(Seen { line, count: 0 }).count += 1;
        }
        if at_end {
            return Ok(commands);
        }
        held.clear();
        line += usize::from(ends_line);
    }
}

/// Whether a line is like `conv -n 1 ...`, as in a suite.
fn is_nameless_command(line: &[u8]) -> bool {
    let mut words = line.trim_ascii_start().splitn(2, |&byte| byte == b' ');
    words.next().is_some_and(|first| str::from_utf8(first).is_ok_and(Invocation::is_operation))
        && words.next().is_some_and(|rest| rest.starts_with(b"-"))
}

/// What follows each `MIOpenDriver` of a line. There are several when processes share a log.
fn commands_in(line: &str) -> impl Iterator<Item = (Origin, &str)> {
    let is_comment = line.trim_start().starts_with('#');
    line.split(PROGRAM).zip(line.split(PROGRAM).skip(1)).filter_map(move |(before, after)| {
        let command = after.strip_prefix(".exe").unwrap_or(after).trim_start_matches(':');
        let command = command.strip_prefix([' ', '\t'])?.trim();
        let origin = origin_of(before);
        if origin == Origin::Bare {
            // Prose and the driver's own log lines name the program too.
            let has_flags = command.split_whitespace().nth(1).is_some_and(|word| word.starts_with('-'));
            return (has_flags && !is_comment).then_some((origin, command));
        }
        let end = command.find(['\u{1b}', '\\', '"']).into_iter().chain(command.find("MIOpen(")).min();
        Some((origin, &command[..end.unwrap_or(command.len())]))
    })
}

fn origin_of(prefix: &str) -> Origin {
    let Some(at) = ["LogCmd", "Command [", "miopen"].iter().find_map(|mark| prefix.rfind(mark)) else {
        return Origin::Bare;
    };
    let function = prefix[at..].trim_start_matches("Command [");
    let (function, rest) =
        function.split_at(function.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(0));
    // A folder can be called miopen too.
    if !rest.starts_with([']', ':']) {
        return Origin::Bare;
    }
    let directions = [("Forward", "1"), ("BackwardData", "2"), ("BackwardWeights", "4")];
    if function.contains("Find") {
        Origin::Search
    } else {
        Origin::Call(directions.into_iter().find(|(name, _)| function.contains(name)).map(|(_, mask)| mask))
    }
}

/// The flags of a logged command, without whatever other output follows them.
struct Flags<'a>(Vec<(&'a str, String)>);

impl<'a> Flags<'a> {
    fn take(&mut self, flag: &str) -> Option<String> {
        self.0.iter().position(|(name, _)| *name == flag).map(|at| self.0.remove(at).1)
    }

    fn get(&self, flag: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    fn set(&mut self, flag: &'a str, value: impl ToString) {
        self.take(flag);
        self.0.push((flag, value.to_string()));
    }
}

fn logged(command: &str, direction: Option<&str>) -> Result<Line> {
    let words: Vec<&str> = command.split_whitespace().collect();
    let cut_short = || Error::input("the command is cut short").help("check that the log is whole");
    let (&base, rest) = words.split_first().ok_or_else(cut_short)?;
    if !Invocation::is_operation(base) {
        return Err(Error::input(format!("{} is not an operation that miogate times", quoted(base))));
    }
    let pairs = rest.chunks_exact(2).take_while(|pair| pair[0].starts_with('-') && pair[0] != "-");
    let mut flags = Flags(pairs.map(|pair| (pair[0], pair[1].to_owned())).collect());
    let mut notes = Vec::new();
    // The driver's defaults would silently fill in for the flags that a broken line has lost.
    if base.starts_with("conv") {
        flags.take("-t").ok_or_else(cut_short)?;
        correct_convolution(&mut flags, direction, &mut notes);
    } else {
        flags.get("-b").or(flags.get("--back")).ok_or_else(cut_short)?;
        correct_batch_norm(&mut flags);
    }
    let flags = flags.0.iter().flat_map(|(flag, value)| [*flag, value]);
    let invocation = Invocation::parse(&Vec::from_iter([base].into_iter().chain(flags)))?;
    notes.extend(invocation.notes.iter().cloned());
    Ok(Line { problems: invocation.problems().collect(), notes })
}

fn correct_convolution(flags: &mut Flags, direction: Option<&str>, notes: &mut Vec<String>) {
    if let Some(mask) = direction.filter(|_| flags.get("-F").is_none()) {
        flags.set("-F", mask);
    }
    if flags.get("-m") == Some("trans") {
        // The log gives the output channels of one group, and the driver takes those of all.
        let size = |flag| flags.get(flag)?.parse::<u32>().ok().map(u64::from);
        if let Some((channels, groups)) = size("-k").zip(size("-g")) {
            flags.set("-k", channels * groups.max(1));
        }
        notes.push("MIOpen does not log a transposed convolution's output padding, so it is taken as 0".to_owned());
    }
}

/// To the driver `-s` means saved statistics and `-r` running ones. MIOpen logs them the other way round,
/// except in inference, and except in the releases that also log `-I`.
fn correct_batch_norm(flags: &mut Flags) {
    let [saved, running] = ["-s", "-r"].map(|flag| flags.take(flag).is_some_and(|value| value != "0"));
    let (saved, running) = match flags.get("--forw").or(flags.get("-F")) {
        // Each of these passes has only one kind of statistics, whichever flag stands for it.
        Some("0") if saved != running => (true, false),
        Some("2") if saved != running => (false, true),
        _ if flags.get("-I").is_some() => (saved, running),
        _ => (running, saved),
    };
    flags.set("-s", u8::from(saved));
    flags.set("-r", u8::from(running));
    // A fused activation's gamma is logged, but the driver has no flag for it.
    flags.take("-z");
}
