//! Speaks libtest, for `cargo test` and cargo-nextest. Suites share their launches, so all are measured first
//! and each test then only tells its result.

use libtest_mimic::{Arguments, ColorSetting, Completion, FormatSetting, Trial};

use super::shared::Format;
use crate::outcome::{Report, Verdict};
use crate::report;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "As in libtest")]
pub struct Libtest {
    /// List the tests and run nothing
    #[arg(long)]
    pub list: bool,
    /// One character a test
    #[arg(short, long)]
    quiet: bool,
    /// When to colour the results
    #[arg(long, value_enum, value_name = "WHEN")]
    color: Option<ColorSetting>,
    /// Write the results to this file
    #[arg(long, value_name = "PATH")]
    logfile: Option<String>,
    #[command(flatten)]
    _without_effect: WithoutEffect,
}

/// Test runners and editors pass these. Nothing is captured here, and the GPUs set the parallelism.
#[derive(Clone, Debug, Default, clap::Args)]
struct WithoutEffect {
    #[arg(long, alias = "no-capture", hide = true)]
    nocapture: bool,
    #[arg(long, hide = true)]
    show_output: bool,
    #[arg(long, hide = true)]
    report_time: bool,
    #[arg(long, hide = true)]
    test: bool,
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(long, hide = true)]
    test_threads: Option<usize>,
    #[arg(short = 'Z', hide = true)]
    unstable: Option<String>,
}

impl Libtest {
    fn arguments(&self, format: Format) -> Arguments {
        let format = match format {
            Format::Json => FormatSetting::Json,
            Format::Terse => FormatSetting::Terse,
            _ if self.quiet => FormatSetting::Terse,
            Format::Human | Format::Pretty => FormatSetting::Pretty,
        };
        let (list, color, logfile) = (self.list, self.color, self.logfile.clone());
        Arguments {
            list,
            color,
            logfile,
            format: Some(format),
            test_threads: Some(1),
            exact: true,
            ..Arguments::default()
        }
    }

    /// libtest-mimic panics on a log file that it cannot create.
    pub fn check(&self) -> crate::error::Result<()> {
        self.logfile.as_ref().map_or(Ok(()), |path| crate::files::write(path.as_ref(), ""))
    }

    pub fn list<'a>(&self, names: impl Iterator<Item = &'a str>, format: Format) {
        let _ = libtest_mimic::run(&self.arguments(format), names.map(|name| Trial::test(name, || Ok(()))).collect());
    }

    /// One test for each suite and check of the report. `all` names the suites, those filtered out too.
    pub fn tell<'a>(&self, report: &Report, all: impl Iterator<Item = &'a str>, format: Format) {
        let suites = report.suites.iter().map(|suite| {
            let completion = match suite.verdict {
                _ if suite.fails() => Err(report::failure_text(report, suite).into()),
                Verdict::Skipped => Ok(Completion::Ignored { reason: suite.reason.clone() }),
                _ => Ok(Completion::Completed),
            };
            Trial::ignorable_test(&suite.name, move || completion)
        });
        let checks = report
            .checks
            .iter()
            .cloned()
            .map(|check| Trial::test(&check.name, move || check.passed.then_some(()).ok_or(check.message.into())));
        let skip: Vec<String> =
            all.filter(|name| report.suites.iter().all(|suite| suite.name != *name)).map(str::to_owned).collect();
        let trials = suites.chain(checks).chain(skip.iter().map(|name| Trial::test(name, || Ok(())))).collect();
        // Its printer panics when stdout is closed, and the exit code must still be the verdict's.
        let arguments = Arguments { skip, ..self.arguments(format) };
        let hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(|_| {}));
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| libtest_mimic::run(&arguments, trials)));
        std::panic::set_hook(hook);
    }
}
