//! `miogate doctor`.

use serde::Serialize;
use serde_json::json;

use super::shared::Shared;
use super::{options, out, settings};
use crate::driver::Fault;
use crate::error::{Error, Exit, Result};
use crate::files;
use crate::run::catalogue::Shelf;
use crate::run::{Machine, baselines};
use crate::store::Store;

/// Show the driver, GPUs, baseline and store that a run would use, and what is wrong with them
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  miogate doctor\n  miogate doctor --rocm /opt/rocm-6.4.3 --format json")]
pub struct Args {}

#[derive(Serialize)]
struct Line {
    name: &'static str,
    /// `ok`, `warning` or `error`.
    status: &'static str,
    detail: String,
    help: Option<String>,
}

#[derive(Default)]
struct Diagnosis {
    lines: Vec<Line>,
    worst: Option<Exit>,
}

impl Diagnosis {
    fn ok(&mut self, name: &'static str, detail: String) {
        self.lines.push(Line { name, status: "ok", detail, help: None });
    }

    fn warn(&mut self, name: &'static str, detail: String, help: &str) {
        self.lines.push(Line { name, status: "warning", detail, help: Some(help.to_owned()) });
    }

    /// Notes an error, and goes on without the value.
    fn check<T>(&mut self, name: &'static str, result: Result<T>) -> Option<T> {
        let note = |mut error: Error| {
            self.worst = self.worst.or(Some(error.exit));
            let help = error.help.take();
            self.lines.push(Line { name, status: "error", detail: error.to_string(), help });
        };
        result.map_err(note).ok()
    }
}

pub fn main(_: &Args, shared: &Shared) -> Result<Exit> {
    let mut found = Diagnosis::default();
    let settings = settings::file_named_by(&std::env::args_os().collect::<Vec<_>>());
    found.ok("settings", settings.map_or("no miogate.toml, so the defaults".to_owned(), |it| it.display().to_string()));
    let has_state = found.check("state", files::check_writable(&shared.state.join("runs"))).is_some();
    let machine = found.check("machine", Machine::find(&shared.setup()));
    if let Some(machine) = &machine {
        examine_driver(machine, &mut found);
        if has_state {
            examine_devices(machine, &mut found);
        }
        examine_baseline(machine, shared, &mut found);
    }
    if let Some(catalogue) = found.check("suites", shared.catalogue(Shelf::Suites)) {
        let folder = shared.suites.as_deref().or(Shelf::Suites.folder());
        let place = folder.map_or("built in".to_owned(), |folder| format!("in {}", folder.display()));
        found.ok("suites", format!("{} {place}", catalogue.suites.len()));
    }
    let store = shared.store().and_then(|location| {
        location.file().map_or(Ok(()), files::check_writable)?;
        Ok((Store::open_existing(&location)?.is_some(), location))
    });
    if let Some((exists, location)) = found.check("store", store) {
        found.ok("store", format!("{location}{}", if exists { "" } else { ", which the first run creates" }));
    }
    if shared.json() {
        let gpus: Vec<&str> = machine.iter().flat_map(|machine| &machine.gpus).map(|gpu| gpu.card.as_str()).collect();
        out::fields(
            json!({"target": machine.as_ref().map(|machine| &machine.target), "gpus": gpus, "checks": found.lines}),
        );
    } else {
        for Line { name, status, detail, help } in &found.lines {
            out::say(format_args!("{status:<8}{name:<10}{detail}"));
            help.iter().for_each(|help| out::say(format_args!("{:18}help: {help}", "")));
        }
    }
    Ok(found.worst.unwrap_or(Exit::Success))
}

fn examine_driver(machine: &Machine, found: &mut Diagnosis) {
    let driver = &machine.driver;
    if driver.is_cpu {
        let (why, help) = machine.setup.why_cpu();
        found.warn("driver", format!("the built-in CPU driver: {why}"), help);
    } else {
        let rocm = driver.rocm_version.as_ref().map_or(String::new(), |version| format!(", ROCm {version}"));
        found.ok("driver", format!("{}, MIOpen {}{rocm}", driver.program.display(), driver.version));
        machine
            .notes
            .iter()
            .for_each(|note| found.warn("database", note.clone(), "every problem will be ranked before it is timed"));
    }
    found.ok("target", machine.target.clone());
}

fn examine_devices(machine: &Machine, found: &mut Diagnosis) {
    for (index, (gpu, fault)) in
        machine.gpus.iter().zip(found.check("launch", machine.trial()).unwrap_or_default()).enumerate()
    {
        let named = format!("{index}: {} {}", gpu.card, gpu.product);
        let trial = match fault {
            Some(Fault::Driver(cause) | Fault::Machine(cause)) => Err(Error::machine(format!("{named}: {cause}"))
                .help("check that this ROCm supports the GPU, or leave it out with --gpus")),
            _ => Ok(format!("{named}: timed a small convolution")),
        };
        found.check("device", trial).into_iter().for_each(|detail| found.ok("device", detail));
    }
}

fn examine_baseline(machine: &Machine, shared: &Shared, found: &mut Diagnosis) {
    let (root, target) = (&shared.baselines, &machine.target);
    let Some(baseline) = found.check("baseline", baselines::load(root, target)) else { return };
    if let Some(baseline) = &baseline {
        let path = baselines::path(root, target);
        found.ok("baseline", format!("{} problems in {}", baseline.problems.len(), path.display()));
    } else {
        let help = if machine.driver.is_cpu {
            "the first run records one"
        } else {
            "start one with `miogate baseline record`, or name its folder with --baselines"
        };
        found.warn("baseline", format!("there is no baseline for {target} in {}", root.display()), help);
    }
    let golden = found.check("golden", options::golden(shared, machine, baseline.as_ref()));
    if let Some(version) = golden.and_then(|golden| golden.version) {
        found.ok("golden", format!("version {version}"));
    }
}
