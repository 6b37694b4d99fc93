//! `junit.xml`: a test case for each suite and each check.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::failure;
use super::view::{self, MESSAGE, NAME, View};
use crate::outcome::{Check, SuiteResult, Verdict};
use crate::words;

pub fn write(view: &View<'_>, out: &mut dyn Write) -> io::Result<()> {
    let report = view.report;
    let mut tests = TestSuite::new(words::line(&report.target, NAME));
    tests.add_test_cases(report.suites.iter().map(|suite| suite_case(view, suite)));
    tests.add_test_cases(report.checks.iter().map(|check| check_case(&report.target, check)));
    tests.add_properties(view.facts().into_iter().map(|fact| quick_junit::Property::new(fact.name, fact.new)));
    tests.set_time(duration(report.seconds));
    let mut junit = quick_junit::Report::new("miogate");
    junit.set_time(duration(report.seconds)).add_test_suite(tests);
    junit.serialize(out).map_err(io::Error::other)
}

fn suite_case(view: &View<'_>, suite: &SuiteResult) -> TestCase {
    let members = view.members(suite);
    let status = match suite.verdict {
        Verdict::Skipped => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(words::line(suite.reason.as_deref().unwrap_or("not timed"), MESSAGE));
            status
        }
        _ if suite.fails() => {
            let kind = if suite.verdict == Verdict::Error { NonSuccessKind::Error } else { NonSuccessKind::Failure };
            let mut status = TestCaseStatus::non_success(kind);
            status.set_type(suite.verdict.name()).set_message(failure::gist(suite, members));
            status.set_description(failure::explain(suite, members));
            status
        }
        _ => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(words::line(&suite.name, NAME), status);
    case.set_classname(class(&view.report.target, &suite.model)).set_time(duration(suite.seconds));
    if suite.verdict != Verdict::Skipped {
        let times = view::times_text(suite.baseline_ms, suite.ms, suite.change);
        let verdicts = view::tally_text(members.iter().map(|problem| problem.verdict));
        case.set_system_out(format!("{}: {times}; problems: {verdicts}", view::verdict_word(suite.verdict)));
    }
    case
}

fn check_case(target: &str, check: &Check) -> TestCase {
    let message = words::lines(&check.message, MESSAGE);
    let mut case = TestCase::new(words::line(&check.name, NAME), TestCaseStatus::success());
    if check.passed {
        case.set_system_out(message);
    } else {
        case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        case.status.set_message(message.lines().next().unwrap_or_default()).set_description(&message);
    }
    case.set_classname(class(target, "checks"));
    case
}

/// Jenkins splits a class name at its last dot, and shows the first part as a package.
fn class(target: &str, group: &str) -> String {
    [target, group].map(|name| words::line(name, NAME).replace('.', "_")).join(".")
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.min(1e9)).unwrap_or_default()
}
