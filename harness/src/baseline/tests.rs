use fastrand::Rng;

use super::*;
use crate::damage;

fn problem(channels: u32) -> Problem {
    format!("conv -c {channels} -F 1").parse().unwrap()
}

fn add(baseline: &mut Baseline, card: &str, times: impl IntoIterator<Item = f64>) {
    let run = Environment {
        id: format!("run {}", baseline.runs.len()),
        cards: vec![card.to_owned()],
        ..Environment::default()
    };
    let measured =
        |(ms, channels)| Measured { problem: problem(channels), solver: Some("=A<1,2>".into()), times: vec![(0, ms)] };
    baseline.add_run(&run, times.into_iter().zip(1..).map(measured));
}

fn moved(from: &str, to: &str, factor: f64) -> [Move; 1] {
    [Move { problem: problem(1), from: from.into(), to: to.into(), factor, is_current: true, solver: None }]
}

fn text_of(baseline: &Baseline) -> String {
    let mut bytes = Vec::new();
    baseline.write_csv(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn random_baseline(random: &mut Rng) -> Baseline {
    let mut baseline = Baseline::new("gfx90a_110");
    for _ in 0..random.usize(1..14) {
        let times: Vec<f64> = (0..random.usize(1..5)).map(|_| 1e-3 + random.f64()).collect();
        add(&mut baseline, ["a", "b,\"\n;"][random.usize(..2)], times);
    }
    let why = Decision { time: 1, kind: "accept".into(), reason: "=1+1,\r\n\"é\"".into(), ..Decision::default() };
    baseline.move_levels(moved("a", "b", 0.5 + random.f64()), why);
    baseline.tuned.find.insert("1-2-3".into(), "A<1,2>:1,0,B;C:2".into());
    baseline.suites_on_main.insert("@suite".into(), 1.03);
    baseline
}

#[test]
fn a_baseline_survives_its_file_and_no_cell_is_a_formula() {
    for seed in 0..50 {
        let baseline = random_baseline(&mut Rng::with_seed(seed));
        let text = text_of(&baseline);
        assert_eq!(Baseline::parse_csv(&text).unwrap(), baseline);
        let mut table = csv::Reader::from_reader(text.as_bytes());
        assert!(table.records().all(|row| row.unwrap().iter().all(|cell| !cell.starts_with(['=', '+', '-', '@']))));
    }
}

#[test]
fn a_damaged_file_is_refused_with_a_remedy_or_is_usable() {
    for damaged in damage::variants(&text_of(&random_baseline(&mut Rng::with_seed(1)))) {
        match Baseline::parse_csv(&damaged) {
            Ok(baseline) => assert!(baseline.learn().0.values().flat_map(|past| &past.logs).all(|log| log.is_finite())),
            Err(error) => assert!(error.help.is_some(), "{error}"),
        }
    }
}

#[test]
fn the_window_rolls_keeps_a_rare_node_and_leaves_the_pin() {
    let mut baseline = Baseline::new("gfx90a_110");
    add(&mut baseline, "rare", [1.0]);
    (0..9).for_each(|_| add(&mut baseline, "usual", [1.0]));
    baseline.stage = Stage::Established;
    (0..20).for_each(|_| add(&mut baseline, "usual", [2.0]));
    let record = &baseline.problems[&problem(1)];
    assert_eq!(record.times_ms().collect::<Vec<_>>(), [1.0].into_iter().chain([2.0; 9]).collect::<Vec<_>>());
    assert_eq!((record.pinned_ms, record.judged_ms(), baseline.nodes().len()), (Some(1.0), 1.0, 2));
}

#[test]
fn moving_a_level_keeps_the_raw_samples() {
    let mut baseline = Baseline::new("gfx90a_110");
    (0..10).for_each(|_| add(&mut baseline, "a", [2.0]));
    baseline.move_levels(moved("a", "b", 0.5), Decision::default());
    let record = &baseline.problems[&problem(1)];
    assert_eq!((record.samples[0].ms, record.level_ms(), record.pinned_ms), (2.0, 1.0, Some(1.0)));
}

#[test]
fn a_gain_that_undoes_a_regression_does_not_lower_the_level() {
    let mut baseline = Baseline::new("gfx90a_110");
    (0..10).for_each(|_| add(&mut baseline, "a", [1.0]));
    baseline.problems.values_mut().for_each(|record| record.on_main_ms = Some(2.0));
    baseline.move_levels(moved("a", "b", 0.6), Decision::default());
    let record = &baseline.problems[&problem(1)];
    assert_eq!((record.judged_ms(), record.on_main_ms), (1.0, Some(1.2)));
    baseline.move_levels(moved("b", "a", 1.0 / 0.6), Decision::default());
    let record = &baseline.problems[&problem(1)];
    assert_eq!((record.judged_ms(), record.on_main_ms), (1.0, Some(2.0)));
}

#[test]
fn a_rollback_keeps_an_accepted_slowdown_and_no_later_gain() {
    for (since, expected) in [(0.4, 1.0), (0.5, 1.0), (0.6, 1.2)] {
        let mut baseline = Baseline::new("gfx90a_110");
        (0..10).for_each(|_| add(&mut baseline, "a", [1.0]));
        baseline.move_levels(moved("a", "b", 0.8), Decision::default());
        baseline.move_levels(moved("b", "c", 0.625), Decision::default());
        baseline.problems.values_mut().for_each(|record| record.move_to(since));
        baseline.move_levels(moved("c", "a", 2.0), Decision::default());
        assert_eq!(baseline.problems[&problem(1)].pinned_ms, Some(expected));
    }
}
