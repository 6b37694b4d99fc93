//! `miogate trace`.

use std::path::{Path, PathBuf};

use super::out;
use super::shared::Shared;
use crate::error::{Error, Exit, Result};
use crate::files::{self, Limits};
use crate::trace::diff::{self, By, Change, Diff, Row};
use crate::trace::{Report, Total, Trace};
use crate::words;

/// Explain and compare GPU traces from rocprofv3, PyTorch and JAX
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  miogate trace report out/app_results.json
  miogate trace diff main.json.gz change.json.gz --threshold 10")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show the GPU timeline, and time by kernel, operator and collective
    #[command(after_help = "Examples:
  miogate trace report model.pt.trace.json.gz
  miogate trace report app_kernel_trace.csv app_memory_copy_trace.csv
  miogate trace report host.trace.json.gz --device 3 --format json")]
    Report {
        /// A trace, compressed or not, or the several files of one rocprofv3 capture
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        view: View,
    },
    /// List what was added, removed, slower and faster; exit 1 past the threshold
    #[command(after_help = "Examples:
  miogate trace diff main.json.gz change.json.gz
  miogate trace diff old_results.json new_results.json --threshold 10 --min-share 0
  miogate trace diff h100.json.gz mi300x.json.gz --by operator")]
    Diff {
        /// The trace to compare with
        old: PathBuf,
        /// The trace to judge, of the same work
        new: PathBuf,
        /// Fail when the total time, or a row's time per call, grows by more than this
        #[arg(long, value_name = "PCT", default_value = "5", value_parser = percent)]
        threshold: f64,
        /// A row with less than this share of the new trace's time fails nothing by itself
        #[arg(long, value_name = "PCT", default_value = "1", value_parser = percent)]
        min_share: f64,
        /// What to match [default: operator if the GPUs' vendors differ, or else kernel]
        #[arg(long, value_enum)]
        by: Option<Key>,
        #[command(flatten)]
        view: View,
    },
}

#[derive(Clone, Copy, Debug, clap::Args)]
struct View {
    /// Count only this GPU [default: all together; in JAX, the first]
    #[arg(long, value_name = "N")]
    device: Option<u64>,
    /// How many rows of each table to print, or 0 for all; JSON always has all
    #[arg(long, value_name = "N", default_value = "15")]
    top: usize,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Key {
    Kernel,
    #[value(alias = "op")]
    Operator,
}

fn percent(word: &str) -> std::result::Result<f64, &'static str> {
    let number = word.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=1e9).contains(number)).ok_or("use a percentage of 0 or more")
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    match args.command {
        Command::Report { files, view } => {
            let report = summarise(&files, view)?;
            if shared.json() {
                out::json(&report);
            }
            require_work(&report, &files[0])?;
            if !shared.json() {
                print_report(&report, view);
            }
            Ok(Exit::Success)
        }
        Command::Diff { old, new, threshold, min_share, by, view } => {
            let load = |path: PathBuf| {
                summarise(std::slice::from_ref(&path), view)
                    .and_then(|report| require_work(&report, &path).and(Ok(report)))
            };
            let by = by.map(|key| [By::Kernel, By::Operator][key as usize]);
            let limits = diff::Limits { threshold_percent: threshold, min_share_percent: min_share };
            let diff = diff::compare(&load(old)?, &load(new)?, by, limits)?;
            if shared.json() {
                out::json(&diff)
            } else {
                print_diff(&diff, view)
            }
            Ok(if diff.regressed { Exit::Refused } else { Exit::Success })
        }
    }
}

/// `paths` is not empty.
fn summarise(paths: &[PathBuf], view: View) -> Result<Report> {
    let read = |path: &Path| Trace::read(files::open_text(path, Limits::STREAM)?).map_err(|e| e.in_file(path));
    let mut trace = read(&paths[0])?;
    for path in &paths[1..] {
        trace.merge(read(path)?).map_err(|error| error.in_file(path))?;
    }
    trace.report(view.device).map_err(|error| error.in_file(&paths[0]))
}

/// An empty capture must not look like an idle GPU, or like no change.
fn require_work(report: &Report, path: &Path) -> Result<()> {
    if report.event_count > 0 {
        return Ok(());
    }
    Err(Error::input("the trace has no GPU events").in_file(path).help(
        "record GPU activity: ProfilerActivity.CUDA in PyTorch, --kernel-trace in rocprofv3; \
         `miogate import` can still read a PyTorch trace's convolutions",
    ))
}

fn print_report(report: &Report, view: View) {
    match (report.device, report.devices.len()) {
        (_, ..=1) => {}
        (Some(device), _) => {
            out::say(format_args!("Device {device} of {:?}; --device picks another\n", report.devices))
        }
        (None, _) => out::say(format_args!("Devices {:?} together; --device picks one\n", report.devices)),
    }
    let total = report.timeline.total_ms;
    let parts = report.timeline.parts().map(|(part, ms)| vec![part.to_owned(), millis(ms), share(ms, total)]);
    out::table(&["timeline", "ms", "share"], parts);
    print_totals("kernel", &report.kernels, view);
    print_totals("operator", &report.operators, view);
    let rows = report.collectives.iter().map(|total| {
        let (collective, times) = (&total.collective, total.times);
        vec![
            millis(times.total_ms),
            times.count.to_string(),
            millis(times.mean_ms),
            total.bytes.map(|bytes| format!("{:.3}", bytes as f64 / f64::from(1 << 20))).unwrap_or_default(),
            shown(collective.dtype.as_deref().unwrap_or_default()),
            collective.group_size.map(|size| size.to_string()).unwrap_or_default(),
            shown(&collective.name),
        ]
    });
    print_top(&["total ms", "calls", "mean ms", "MiB", "type", "ranks", "collective"], rows.collect(), view.top);
}

fn print_totals(title: &str, totals: &[Total], view: View) {
    let all = totals.iter().map(|total| total.times.total_ms).sum();
    let rows = totals.iter().map(|Total { name, times }| {
        let (total, mean) = (times.total_ms, times.mean_ms);
        vec![millis(total), share(total, all), times.count.to_string(), millis(mean), shown(name)]
    });
    print_top(&["total ms", "share", "calls", "mean ms", title], rows.collect(), view.top);
}

fn print_top(header: &[&str], rows: Vec<Vec<String>>, top: usize) {
    if rows.is_empty() {
        return;
    }
    let (all, top) = (rows.len(), if top == 0 { usize::MAX } else { top });
    out::say("");
    out::table(header, rows.into_iter().take(top));
    if all > top {
        out::say(format_args!("... and {} more; --top 0 shows all", all - top));
    }
}

fn print_diff(diff: &Diff, view: View) {
    let noun = if diff.by == By::Kernel { "kernel" } else { "operator" };
    out::say(verdict(diff, noun));
    out::say("");
    let parts = diff.old.parts().into_iter().zip(diff.new.parts());
    let parts = parts.map(|((part, old), (_, new))| vec![part.to_owned(), millis(old), millis(new)]);
    out::table(&["timeline", "old ms", "new ms"], parts);
    let changes = [Change::Slower, Change::Added, Change::Faster, Change::Removed];
    for (change, word) in changes.into_iter().zip(["slower", "added", "faster", "removed"]) {
        let mut rows: Vec<&Row> = diff.rows.iter().filter(|row| row.change == change).collect();
        rows.sort_by(|a, b| b.fails.cmp(&a.fails).then(b.delta_ms.abs().total_cmp(&a.delta_ms.abs())));
        let header = ["", "old ms", "new ms", "calls", "per call", &format!("{word} {noun}")];
        print_top(&header, rows.into_iter().map(diff_cells).collect(), view.top);
    }
}

fn verdict(diff: &Diff, noun: &str) -> String {
    let [old, new] = [diff.total.old, diff.total.new].map(Option::unwrap_or_default);
    let count = |change| diff.rows.iter().filter(|row| row.change == change).count();
    format!(
        "{}: total {noun} time {} -> {} ms ({}) in {} -> {} calls; the threshold is {}%\n\
         {noun}s: {} slower ({} failing), {} faster, {} added, {} removed, {} the same",
        if diff.regressed { "regressed" } else { "pass" },
        millis(old.total_ms),
        millis(new.total_ms),
        signed(diff.total.percent),
        old.count,
        new.count,
        diff.limits.threshold_percent,
        count(Change::Slower),
        diff.rows.iter().filter(|row| row.fails).count(),
        count(Change::Faster),
        count(Change::Added),
        count(Change::Removed),
        count(Change::Same),
    )
}

fn diff_cells(row: &Row) -> Vec<String> {
    let [old_ms, new_ms] = [row.old, row.new].map(|side| side.map_or("-".to_owned(), |side| millis(side.total_ms)));
    let [old, new] = [row.old, row.new].map(|side| side.unwrap_or_default().count);
    let calls = if old == new { old.to_string() } else { format!("{old} -> {new}") };
    vec![if row.fails { "FAIL" } else { "" }.to_owned(), old_ms, new_ms, calls, signed(row.percent), shown(&row.name)]
}

fn millis(ms: f64) -> String {
    format!("{ms:.4}")
}

fn share(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.1}%", 100.0 * part / whole) } else { "-".to_owned() }
}

fn signed(percent: Option<f64>) -> String {
    percent.map_or("-".to_owned(), |percent| format!("{percent:+.1}%"))
}

/// A name that fits a line and cannot steer the terminal. Templates make some kilobytes long.
fn shown(name: &str) -> String {
    words::line(name, 100)
}
