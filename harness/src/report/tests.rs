use std::fs;

use super::*;
use crate::outcome::{Check, KernelTime, Status, Verdict};

const FILES: [&str; 6] = ["report.json", "junit.xml", "results.csv", "summary.md", "index.html", "miogate.css"];

/// A report whose first `slowed` problems regressed, each more than the last.
fn red(problems: usize, slowed: usize) -> Report {
    let mut report = sample::report(problems);
    report
        .problems
        .iter_mut()
        .take(slowed)
        .zip(20..)
        .for_each(|(problem, percent)| sample::slow(problem, percent.into()));
    (report.status, report.suites[0].verdict) = (Status::Red, Verdict::Regressed);
    report
}

fn rendered(report: &Report) -> [String; 6] {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), report).unwrap();
    assert_eq!(&read(folder.path()).unwrap(), report);
    FILES.map(|name| fs::read_to_string(folder.path().join(name)).unwrap())
}

#[test]
fn a_failure_gives_times_interval_solvers_log_and_command() {
    let mut report = red(6, 1);
    report.problems[0].solver = Some("Naive".into());
    report.problems[0].reproduce = Some("the command".into());
    let broken = &mut report.problems[1];
    (broken.verdict, broken.ms, broken.change) = (Verdict::Error, None, None);
    (broken.error, broken.log) = (Some("signal 11\nlast words".into()), Some("failed/1.log".into()));
    let expected = "\
Net_FP32: 1 of 3 problems regressed, and 1 of 3 problems failed to run
  suite time: 10.00 ms -> 10.00 ms, +0.0% [-0.6%, +0.6%]

1-32-32-1x1-32-32-32-100-0x0-1x1-1x1-0-NCHW-FP32-F (forward FP32 1x1, 1 to 32 channels, 32x32, batch 100)
  time:      1.000 ms -> 1.200 ms, +20.0% [+17.6%, +22.4%] over 4 samples; the limit is +5%
  solver:    Winograd -> Naive
  reproduce: the command

32-32-32-1x1-1-32-32-100-0x0-1x1-1x1-0-NCHW-FP32-B (backward-data FP32 1x1, 1 to 32 channels, 32x32, batch 100)
  error:     signal 11
             last words
  log:       failed/1.log in the run's folder
  reproduce: MIOpenDriver conv -n 100 -c 1 -H 32 -W 32 -k 32 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 2 -V 0 -t 1";
    assert_eq!(failure_text(&report, &report.suites[0]), expected);
}

#[test]
fn hundreds_of_regressions_are_grouped_and_capped() {
    let report = red(600, 600);
    let text = failure_text(&report, &report.suites[0]);
    assert!(text.contains("Every problem is") && text.contains("290 more regressed"), "{text}");
    assert!(text.lines().count() < 60 && text.contains("+616.0%") && !text.contains("+20.0%"), "{text}");
}

#[test]
fn a_suite_that_is_red_as_a_whole_names_what_lost_most() {
    let mut report = red(12, 0);
    (report.problems[1].ms, report.problems[6].ms) = (Some(1.02), Some(1.04));
    let text = failure_text(&report, &report.suites[0]);
    let at = |index: usize| text.find(&report.problems[index].command.label());
    assert!(text.contains("slower as a whole") && at(6).unwrap() < at(1).unwrap() && at(0).is_none(), "{text}");
}

#[test]
fn an_excused_regression_is_shown_but_is_no_failure() {
    let mut report = red(6, 2);
    report.problems[1].excuse = Some("already on main".into());
    assert!(failure_text(&report, &report.suites[0]).starts_with("Net_FP32: 1 of 3"));
    let [.., page, _] = rendered(&report);
    assert!(page.contains(">excused<") && page.contains("already on main"));
}

#[test]
fn junit_has_a_case_for_each_suite_and_check() {
    let mut report = red(6, 1);
    (report.suites[1].verdict, report.suites[1].reason) = (Verdict::Skipped, Some("too heavy".into()));
    report.checks =
        [true, false].map(|passed| Check { name: format!("check {passed}"), passed, message: "why".into() }).into();
    let [_, junit, ..] = rendered(&report);
    let count = |text: &str| junit.matches(text).count();
    assert_eq!(
        [count("<testcase "), count("<failure "), count("<skipped message=\"too heavy\"")],
        [4, 2, 1],
        "{junit}"
    );
    assert!(
        junit.contains(r#"name="Net_FP32" classname="gfx90a_110.Net""#) && junit.contains("reproduce: MIOpenDriver")
    );
}

#[test]
fn the_verdict_leads_and_the_worst_come_first() {
    let mut report = red(900, 800);
    report.environment.miopen = "3.5.0".into();
    let [_, _, table, summary, page, _] = rendered(&report);
    let worst = report.problems[799].command.label();
    assert!(table.lines().count() == 901 && table.lines().nth(1).unwrap().starts_with(&worst));
    assert!(summary.starts_with("## miogate: RED on gfx90a_110") && summary.len() < 4000, "{summary}");
    assert!(summary.contains(&format!("--- |\n| `{worst}`")) && summary.contains("MIOpen `3.4.0` to `3.5.0`"));
    let order = [">Red<", "id=\"suites\"", "id=\"problems\"", "class=\"differs\""].map(|part| page.find(part).unwrap());
    assert!(order.is_sorted() && page.contains(&format!("<a href=\"#p0\">{worst}</a>")));
    assert!(report.problems.iter().all(|problem| page.contains(&problem.command.label())));
    assert!(report.problems[..800].iter().all(|problem| page.contains(&problem.command.to_string())));
}

fn with_text_everywhere(text: &str) -> Report {
    let mut report = red(36, 30);
    let text = || text.to_owned();
    (report.target, report.headline, report.notes) = (text(), text(), vec![text(); 20]);
    report.checks = vec![Check { name: text(), passed: false, message: text() }; 20];
    let environment = &mut report.environment;
    (environment.host, environment.miopen, environment.commit, environment.env) =
        (text(), text(), Some(text()), vec![text()]);
    (report.suites[0].name, report.suites[0].model, report.suites[0].reason) = (text(), text(), Some(text()));
    for problem in &mut report.problems[..30] {
        (problem.key, problem.solver, problem.error, problem.log) =
            (Some(text()), Some(text()), Some(text()), Some(text()));
        (problem.suites, problem.reproduce) = (vec![text()], Some(text()));
        problem.kernels = vec![KernelTime { name: text(), count: 1, total_ms: 1.0 }];
    }
    report
}

#[test]
fn other_peoples_text_stays_text() {
    let report =
        with_text_everywhere("=x();=y() <img src=x> ]]> \"q=\" | [a](b) @team https://x ``` \n# \x1b[2J\0\u{ffff}");
    let [_, junit, table, summary, page, _] = rendered(&report);
    for text in [&junit, &table, &summary, &page, &failure_text(&report, &report.suites[0])] {
        assert!(!text.contains(['\x1b', '\0', '\u{ffff}']));
    }
    assert!(!page.contains("<img") && !page.contains("\"q=") && !page.contains("href=\"./") && !junit.contains("<img"));
    assert!(table.contains("'=x();'=y()") && [",=", "\"=", ";=", "\n="].iter().all(|start| !table.contains(start)));
    let (prose, block) = summary.split_once("\n```sh\n").unwrap();
    assert!(
        ["<img", "[a]", "@team", "https://", "```", "\n# "].iter().all(|markup| !prose.contains(markup)),
        "{prose}"
    );
    assert!(prose.lines().filter(|row| row.contains("regressed:")).all(|row| row.matches('|').count() == 7));
    assert_eq!(block.lines().nth(1), Some("```"));
}

#[test]
fn a_summary_always_fits_a_comment() {
    let [_, _, _, summary, ..] = rendered(&with_text_everywhere(&"@".repeat(5000)));
    assert!(summary.len() < 65_536 && summary.starts_with("## miogate: RED"));
}

#[test]
fn the_page_needs_nothing_that_jenkins_blocks() {
    for report in [red(30, 9), Report::default()] {
        let [.., page, style] = rendered(&report);
        assert!(["<script", "<style", " style=", "data:", "http"].iter().all(|blocked| !page.contains(blocked)));
        assert!(!style.contains("url(") && page.matches("<details").count() == page.matches("</details>").count());
    }
}

#[test]
fn one_report_that_cannot_be_written_does_not_stop_the_others() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("junit.xml")).unwrap();
    assert!(write(folder.path(), &red(3, 1)).unwrap_err().to_string().contains("junit.xml"));
    assert_eq!(FILES.iter().filter(|name| folder.path().join(name).is_file()).count(), 5);
}

#[test]
fn a_newer_report_is_refused_whatever_its_shape() {
    let today = serde_json::to_string(&Report { schema: SCHEMA + 1, ..red(1, 1) }).unwrap();
    for text in [&today, r#"{"problems": 3, "schema": 2}"#] {
        assert!(parse(text).unwrap_err().to_string().contains("newer miogate"));
    }
}

#[test]
fn a_damaged_report_is_refused_or_rendered_without_a_panic() {
    let sound = serde_json::to_string_pretty(&red(6, 4)).unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    let mut readable = 0;
    for _ in 0..400 {
        let mut lines: Vec<String> = sound.lines().map(str::to_owned).collect();
        let line = &mut lines[random.usize(..sound.lines().count())];
        let value = random.choice(["0", "-1", "-100", "1e308", "1e-320", "null", "\"\"", "[]"]).unwrap();
        *line = format!(
            "{}{value}{}",
            line.split_inclusive(": ").next().unwrap(),
            if line.ends_with(',') { "," } else { "" }
        );
        let Ok(report) = parse(&lines.join("\n")) else { continue };
        let view = View::new(&report);
        junit::write(&view, &mut Vec::new()).and(csv::write(&view, &mut Vec::new())).unwrap();
        let page = askama::Template::render(&page::Page::new(&view)).unwrap();
        assert!(!page.contains("NaN") && !markdown::summary(&view).is_empty());
        readable += 1;
    }
    assert!((40..360).contains(&readable), "{readable}");
}

#[test]
fn drift_that_the_gate_took_off_is_explained() {
    let mut report = red(6, 1);
    assert!(rendered(&report).iter().all(|text| !text.contains("net of")));
    report.problems.iter_mut().for_each(|problem| problem.ms = problem.ms.map(|ms| ms * 1.02));
    let [_, junit, _, summary, page, _] = rendered(&report);
    assert!([junit, summary, page].iter().all(|text| text.contains("Changes are net of 2.0%")));
}

#[test]
fn the_first_released_format_still_opens() {
    let report = parse(include_str!("../../../tests/frozen/report-1.json")).unwrap();
    let failing = report.suites.iter().find(|suite| suite.fails()).unwrap();
    assert!(report.status == Status::Red && failure_text(&report, failing).contains("over 16 samples"));
}
