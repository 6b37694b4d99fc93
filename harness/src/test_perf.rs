//! The result files of MIOpen's `test_perf.py`: CSV, named like the model file, with a row for each of its lines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, Result, quoted};
use crate::files::{self, Limits};
use crate::gate::median;
use crate::problem::{PROGRAM, Problem};
use crate::suite;
use crate::table::{Table, text_cell};
use crate::trend::{Side, Times};
use crate::words;

const COLUMNS: [&str; 6] = ["Driver", "k_time", "wall_time", "solver_id", "solver_name", "fdb_key"];
/// What the script adds to each command, and so finds in the driver's echo of it.
const ADDED_FLAGS: &str = "-V 0 -i 10 -w 1 -t 1 -G 1";
/// The driver prints six decimals, and a spreadsheet may keep fewer.
const ROUNDING_MS: f64 = 1e-6;

/// One file's results.
#[derive(Debug, Default)]
pub struct Results {
    pub path: PathBuf,
    /// Each problem with the number of its rows.
    pub problems: BTreeMap<Problem, (u32, Times)>,
    /// What could not be used.
    pub notes: Vec<String>,
}

/// A line of a model file, and what its launches gave.
#[derive(Clone, Debug)]
pub struct Row {
    /// From `MIOpenDriver` on.
    pub command: String,
    /// The line's last direction, which is the only one that the file has room for.
    pub problem: Problem,
    pub times_ms: Vec<f64>,
    pub wall_ms: Option<f64>,
    pub solver_id: Option<u32>,
    pub solver: Option<String>,
}

/// The rows of a model file, yet to be timed. Lines that are no problem give none.
pub fn rows_of(model: &str) -> Vec<Row> {
    let row = |line: &str| {
        let problem = suite::read_line(line).ok()?.problems.pop()?;
        let command = line.find(PROGRAM).map_or_else(|| problem.to_string(), |at| line[at..].to_owned());
        // The driver echoes its arguments, each after one space.
        let command = command.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Row { command, problem, times_ms: Vec::new(), wall_ms: None, solver_id: None, solver: None })
    };
    suite::logical_lines(model).filter_map(|(_, line)| row(&line)).collect()
}

/// Writes the script's file, with each row's median. The launches behind those go into a hidden file of the same
/// format beside it, since any further column or row would upset the script's own comparison.
/// The rows keep the model's order, which the old script's comparison needs and the newest one's ignores.
pub fn write(path: &Path, rows: &[Row]) -> Result<()> {
    let distinct: BTreeMap<&Problem, &Row> = rows.iter().map(|row| (&row.problem, row)).collect();
    let launches = distinct.into_values().flat_map(|row| row.times_ms.iter().map(move |&ms| (row, Some(ms))));
    files::write_with(&samples_path(path), |out| write_rows(out, launches))?;
    let middle = |row: &Row| (!row.times_ms.is_empty()).then(|| median(&mut row.times_ms.clone()));
    files::write_with(path, |out| write_rows(out, rows.iter().map(|row| (row, middle(row)))))
}

fn samples_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.samples", path.file_name().unwrap_or_default().display()))
}

fn write_rows<'a>(out: &mut dyn io::Write, rows: impl Iterator<Item = (&'a Row, Option<f64>)>) -> io::Result<()> {
    let mut table = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
    table.write_record(COLUMNS)?;
    let time = |ms: Option<f64>| ms.map(|ms| format!("{ms:.6}")).unwrap_or_default();
    for (row, ms) in rows {
        table.write_record([
            text_cell(&format!("{} {ADDED_FLAGS}", row.command)),
            time(ms),
            time(row.wall_ms),
            row.solver_id.map(|id| id.to_string()).unwrap_or_default(),
            solver_name(row.solver.as_deref().unwrap_or_default()).to_owned(),
            row.problem.key().unwrap_or_default(),
        ])?;
    }
    table.flush()
}

/// Removes a result file and its launches.
pub fn remove(path: &Path) {
    [path, &samples_path(path)].iter().for_each(|file| _ = fs::remove_file(file));
}

/// As the script cuts it, which drops a template's arguments.
pub fn solver_name(solver: &str) -> &str {
    solver.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// Reads a result file, or every one in a folder.
pub fn read(path: &Path) -> Result<Vec<Results>> {
    if !path.is_dir() {
        return read_file(path).map(|results| vec![results]);
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut paths: Vec<PathBuf> =
        entries.map_err(|e| files::read_error(path, &e))?.iter().map(fs::DirEntry::path).collect();
    paths.retain(|path| path.is_file() && suite_name(path).is_some());
    paths.sort();
    if paths.is_empty() {
        return Err(Error::input("this folder holds neither a run's report.json nor result files of test_perf.py")
            .in_file(path)
            .help("result files end in .txt or .csv; `miogate report` renders a run that has only a journal"));
    }
    paths.iter().map(|path| read_file(path)).collect()
}

/// The file's name without its endings, if those are a result file's.
fn suite_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().into_owned();
    let without = |name: &str, endings: &[&str]| {
        let (stem, ending) = name.rsplit_once('.')?;
        endings.iter().any(|known| known.eq_ignore_ascii_case(ending)).then(|| stem.to_owned())
    };
    let name = without(&name, &["gz", "bz2"]).unwrap_or(name);
    without(&name, &["txt", "csv", "tsv"]).filter(|stem| !stem.starts_with('.'))
}

fn read_file(path: &Path) -> Result<Results> {
    let parsed = |path: &Path| parse(&files::read_text(path, Limits::DATA)?).map_err(|error| error.in_file(path));
    let mut results = Results { path: path.to_owned(), ..parsed(path)? };
    let mut launches = Some(samples_path(path)).filter(|path| path.is_file()).map(|path| parsed(&path)).transpose()?;
    for (problem, (_, times)) in &mut results.problems {
        // Equal rows are one measurement, written once for each line that asked for it.
        times.ms.dedup();
        let behind =
            launches.as_mut().and_then(|launches| launches.problems.remove(problem)).map(|(_, times)| times.ms);
        // The hidden file counts only while it is what the visible one was made from.
        let current =
            |ms: &Vec<f64>| matches!(times.ms[..], [row] if (median(&mut ms.clone()) - row).abs() <= ROUNDING_MS);
        if let Some(ms) = behind.filter(current) {
            times.ms = ms;
        }
    }
    results.notes.iter_mut().for_each(|note| *note = format!("{}: {note}", path.display()));
    Ok(results)
}

fn parse(text: &str) -> Result<Results> {
    let mut table = Table::open(text.as_bytes(), &COLUMNS[..2])?;
    let mut results = Results::default();
    let (mut untimed, mut several) = (Vec::new(), 0);
    while let Some(row) = table.next_row()? {
        let command = row.text("Driver");
        let ms = row.number("k_time")?.filter(|ms| *ms != 0.0);
        if ms.is_some_and(|ms| !(1e-9..=1e9).contains(&ms)) {
            return Err(Error::input(format!("k_time is {}, which is no time in ms", quoted(&row.text("k_time"))))
                .at_line(row.line)
                .help("correct the cell or empty it"));
        }
        untimed.extend(ms.is_none().then(|| (row.line, command.to_string())));
        let mut problems = match suite::read_line(&command) {
            Ok(line) if !line.problems.is_empty() => line.problems,
            _ if ms.is_none() => continue,
            other => return Err(other.err().unwrap_or_else(no_command).at_line(row.line)),
        };
        several += usize::from(problems.len() > 1);
        let Some(problem) = problems.pop() else { continue };
        let (rows, times) = results.problems.entry(problem).or_default();
        *rows += 1;
        times.ms.extend(ms);
        times.solver =
            Some(words::line(&row.text("solver_name"), 255)).filter(|name| !name.is_empty()).or(times.solver.take());
        times.error = times.ms.is_empty().then(|| format!("line {} of the results has no time", row.line));
    }
    if results.problems.values().all(|(_, times)| times.ms.is_empty()) {
        return Err(no_times(untimed.first()));
    }
    results.notes.extend(
        untimed
            .first()
            .map(|(line, _)| format!("no time in {}, the first on line {line}", words::count(untimed.len(), "row"))),
    );
    results.notes.extend((several > 0).then(|| {
        format!("several directions in {}, of which test_perf.py records only the last", words::count(several, "row"))
    }));
    Ok(results)
}

fn no_command() -> Error {
    Error::input("this row has a time but no driver command").help("restore its Driver cell, or delete the row")
}

/// `first` is the first row's line and command.
fn no_times(first: Option<&(usize, String)>) -> Error {
    let again = "time the model again with `miogate test-perf`, or record a baseline with `miogate baseline record`";
    match first {
        None => Error::input("this file has no times: there is a header and no row"),
        Some((line, command)) if command.starts_with("MIOpen(") => Error::input(
            "this file has no times: k_time is empty in every row, and the Driver column holds MIOpen's log lines, \
             which test_perf.py took for commands",
        )
        .at_line(*line),
        Some((line, _)) => {
            Error::input("this file has no times: k_time is empty in every row, so the driver printed none")
                .at_line(*line)
        }
    }
    .help(again)
}

/// The files as one set of times, each file a suite.
pub fn side(files: Vec<Results>) -> Side {
    let mut side = Side::default();
    for Results { path, problems, .. } in files {
        let name = suite_name(&path).unwrap_or_else(|| path.file_name().unwrap_or_default().display().to_string());
        let layers = side.suites.entry(name).or_default();
        for (problem, (rows, times)) in problems {
            layers.insert(problem.clone(), rows);
            let all = side.problems.entry(problem).or_default();
            all.ms.extend(times.ms);
            all.solver = times.solver.or(all.solver.take());
            all.error = times.error.or(all.error.take());
        }
    }
    side
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODEL: &str = "./bin/MIOpenDriver  conv -c 2 --forw 0\n# MIOpenDriver conv -c 9\n\nMIOpenDriver conv -c 1 -F 1\nconv -c 1 -F 1";

    fn written(folder: &Path) -> PathBuf {
        let mut rows = rows_of(MODEL);
        for row in &mut rows {
            (row.times_ms, row.solver, row.solver_id) = (vec![1.5, 9.0, 1.25], Some("Wino<2-3>".into()), Some(7));
        }
        write(&folder.join("Net.txt"), &rows).unwrap();
        folder.join("Net.txt")
    }

    #[test]
    fn rows_come_back_with_their_launches_until_the_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = written(folder.path());
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with("Driver,k_time,wall_time,solver_id,solver_name,fdb_key\r\nMIOpenDriver conv -c 2 "));
        assert!(
            text.contains(
                "\nMIOpenDriver conv -c 2 --forw 0 -V 0 -i 10 -w 1 -t 1 -G 1,1.500000,,7,Wino,32-30-30-3x3-2-"
            )
        );
        let samples = || {
            let side = side(read(folder.path()).unwrap());
            assert_eq!(side.suites["Net"].values().collect::<Vec<_>>(), [&2, &1]);
            assert!(side.problems.keys().next_back().unwrap().label().ends_with("-W"));
            side.problems.into_values().map(|times| times.ms).collect::<Vec<_>>()
        };
        assert_eq!(samples(), [[1.5, 9.0, 1.25]; 2]);
        fs::write(&path, text.replace("1.500000", "3")).unwrap();
        assert_eq!(samples(), [[3.0]; 2]);
    }

    #[test]
    fn bad_rows_are_refused_with_their_line() {
        let cases = [
            ("conv -c 1,-1", "no time in ms"),
            (",1", "no driver command"),
            ("conv -c x,1", "x"),
            ("conv -c 1,fast", "number"),
        ];
        for (row, cause) in cases {
            let error = parse(&format!("Driver,k_time\nconv -c 2 -F 1,1\n{row}\n")).unwrap_err();
            assert!(error.line == Some(3) && error.cause.contains(cause), "{error}");
        }
        assert!(parse("Driver,k_time\n").unwrap_err().cause.contains("no row"));
        assert!(parse("Driver,k_time\nconv -c 1,0\n").unwrap_err().cause.contains("printed none"));
    }

    #[test]
    fn damage_causes_no_panic_and_no_impossible_time() {
        let folder = tempfile::tempdir().unwrap();
        let sound = fs::read(written(folder.path())).unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut bytes = sound[..random.usize(sound.len() / 2..=sound.len())].to_vec();
            for _ in 0..3 {
                let at = random.usize(..bytes.len());
                bytes[at] = *random.choice(b",;\"\n -e90\xff").unwrap();
            }
            let results = parse(&String::from_utf8_lossy(&bytes)).unwrap_or_default();
            assert!(results.problems.values().flat_map(|(_, times)| &times.ms).all(|ms| ms.is_finite() && *ms > 0.0));
        }
    }
}
