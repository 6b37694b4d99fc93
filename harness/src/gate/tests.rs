//! The gate's invariants, on seeded random machines. `cargo bench --bench trust` measures its error rates.

use fastrand::Rng;

use super::*;

const THRESHOLD: f64 = 0.05;

/// Problems of 1 ms, three to a shape, in one suite, with a baseline of ten runs.
fn design(problems: usize, noise: f64, random: &mut Rng) -> Design {
    let mut history = || (0..10).map(|run| Observation { run, node: 0, log: noise * (random.f64() - 0.5) }).collect();
    let (pasts, fleet) = learn((0..problems).map(|_| history()).collect());
    let case = |(index, past)| Case { shape: index / 3, threshold: THRESHOLD, past: Some(past), allowance: None };
    Design {
        cases: pasts.into_iter().enumerate().map(case).collect(),
        tests: vec![Test {
            members: (0..problems).map(|case| (case, 1)).collect(),
            threshold: THRESHOLD,
            on_main: None,
        }],
        threshold: THRESHOLD,
        paired: false,
        passes: 1,
        fleet,
        card_spread: None,
        share: 1.0,
        all_tests: 1,
    }
}

/// Runs the gate to its end. `time` gets a problem and how often it has been timed.
fn run(design: &Design, mut time: impl FnMut(usize, usize) -> f64) -> (Gate, Vec<Vec<f64>>) {
    let (mut gate, mut logs) = (Gate::new(design.clone()), vec![Vec::new(); design.cases.len()]);
    let mut order = Rng::with_seed(0);
    while let round @ [_, ..] = &gate.round(&[], &mut order)[..] {
        for case in round.iter().flat_map(|&shape| gate.live_members(shape)).collect::<Vec<_>>() {
            let log = time(case, logs[case].len());
            logs[case].push(log);
            gate.observe(case, log, None);
        }
    }
    assert!(gate.is_complete());
    (gate, logs)
}

fn states(gate: &Gate) -> Vec<State> {
    (0..gate.design().cases.len()).map(|case| gate.case(case).state).collect()
}

#[test]
fn any_run_ends_fails_only_at_the_two_looks_and_is_a_fold_of_its_samples() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let noise = 0.3 * random.f64().powi(3);
        let design = design(random.usize(1..60), noise, &mut random);
        let changes: Vec<f64> =
            design.cases.iter().map(|_| [0.0, 0.0, 0.05, 0.1, 1.0, -0.2][random.usize(..6)]).collect();
        let (gate, logs) = run(&design, |case, _| changes[case] + noise * (random.f64() - 0.5));
        let mut replayed = Gate::new(design.clone());
        logs.iter()
            .enumerate()
            .rev()
            .for_each(|(case, logs)| logs.iter().for_each(|&log| replayed.observe(case, log, None)));
        for (case, change) in changes.into_iter().enumerate() {
            let result = gate.case(case);
            assert_eq!(result, replayed.case(case), "seed {seed}");
            assert!(
                result.is_compared() && result.state != State::Open && result.variance > 0.0,
                "seed {seed}: {result:?}"
            );
            if result.state == State::Failed {
                assert!(
                    [4, 16].contains(&result.count) && result.delta >= THRESHOLD && change > 0.0,
                    "seed {seed}: {result:?}"
                );
            }
            assert!(change < 1.0 || result.state == State::Failed, "seed {seed}: {result:?}");
        }
    }
}

#[test]
fn neither_gains_elsewhere_nor_broad_losses_change_a_problems_verdict() {
    let design = design(90, 0.01, &mut Rng::with_seed(1));
    for others in [-0.3, -0.02, 0.0, 0.12, 0.7] {
        let (gate, _) = run(&design, |case, _| [0.0, 0.1].get(case).copied().unwrap_or(others));
        assert_eq!(states(&gate)[..2], [State::Passed, State::Failed], "{others}");
    }
}

#[test]
fn a_spike_or_a_small_drift_fails_nothing() {
    let design = design(90, 0.01, &mut Rng::with_seed(2));
    let (gate, logs) = run(&design, |case, timed| if (case, timed) == (7, 0) { 2.0 } else { 0.025 });
    assert_eq!((states(&gate), logs[7].len()), (vec![State::Passed; 90], 2));
    assert!(!gate.test(&design.tests[0]).failed);
}

#[test]
fn a_baseline_whose_runs_disagree_does_not_excuse_a_broad_regression() {
    let mut design = design(90, 0.01, &mut Rng::with_seed(2));
    design.fleet.drift = 0.2;
    assert_eq!(states(&run(&design, |_, _| 0.12).0), vec![State::Failed; 90]);
}

#[test]
fn a_smaller_share_of_the_budget_asks_for_more_evidence() {
    let whole = design(3, 0.01, &mut Rng::with_seed(3));
    let verdict =
        |share| states(&run(&Design { share, ..whole.clone() }, |case, _| if case == 0 { 0.06 } else { 0.0 }).0)[0];
    assert_eq!([verdict(1.0), verdict(1e-3)], [State::Failed, State::Inconclusive]);
}

#[test]
fn a_baseline_without_repeats_makes_the_run_time_everything_twice() {
    let mut design = design(6, 0.01, &mut Rng::with_seed(4));
    let (pasts, fleet) = learn(vec![vec![Observation { run: 0, node: 0, log: 0.0 }]; 6]);
    design.cases.iter_mut().zip(pasts).for_each(|(case, past)| case.past = Some(past));
    let (_, logs) = run(&Design { fleet, ..design }, |_, timed| 0.001 * timed as f64);
    assert!(logs.iter().all(|logs| logs.len() == 2));
}

#[test]
fn the_rule_for_a_blind_run_spares_small_ones() {
    assert_eq!([is_blind(3, 6), is_blind(2, 3), is_blind(4, 20), is_blind(4, 19)], [false, true, false, true]);
}
