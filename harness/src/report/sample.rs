//! Synthetic reports for tests.

use crate::outcome::{Change, Environment, ProblemResult, Report, SCHEMA, Status, SuiteResult, Verdict};

/// A green run of two suites, whose problems cycle through directions, precisions, filter sizes and solvers.
pub fn report(problems: usize) -> Report {
    let environment = Environment { id: "new".into(), miopen: "3.4.0".into(), ..Environment::default() };
    let suite = |name: &str| SuiteResult {
        name: name.into(),
        model: "Net".into(),
        verdict: Verdict::Pass,
        ms: Some(10.0),
        baseline_ms: Some(10.0),
        change: Some(Change::from_log(0.0, 1e-5)),
        ..SuiteResult::default()
    };
    Report {
        schema: SCHEMA,
        target: "gfx90a_110".into(),
        status: Status::Green,
        headline: "nothing regressed".into(),
        reference: Some(Environment { id: "old".into(), ..environment.clone() }),
        environment,
        suites: vec![suite("Net_FP32"), suite("Net_FP16")],
        problems: (0..problems).map(problem).collect(),
        ..Report::default()
    }
}

fn problem(index: usize) -> ProblemResult {
    let (base, suite) = [("conv", "Net_FP32"), ("convfp16", "Net_FP16")][index / 3 % 2];
    let (filter, mask) = ([1, 3][index / 6 % 2], 1 << (index % 3));
    let command: crate::problem::Problem =
        format!("{base} -c {} -y {filter} -x {filter} -F {mask}", 1 + index / 3).parse().unwrap();
    let solver = Some(["Winograd", "Gemm"][index / 12 % 2].to_owned());
    ProblemResult {
        key: command.key(),
        command,
        suites: vec![suite.into()],
        layers: Default::default(),
        verdict: Verdict::Pass,
        samples: 1,
        ms: Some(1.0),
        baseline_ms: Some(1.0),
        baseline_solver: solver.clone(),
        solver,
        change: Some(Change::from_log(0.0, 1e-4)),
        threshold_percent: 5.0,
        times_ms: vec![1.0],
        baseline_times_ms: vec![0.99, 1.0, 1.01],
        excuse: None,
        error: None,
        log: None,
        reproduce: None,
        kernels: Vec::new(),
        reference_kernels: Vec::new(),
    }
}

pub fn slow(problem: &mut ProblemResult, percent: f64) {
    let ms = 1.0 + percent / 100.0;
    (problem.verdict, problem.ms, problem.change) =
        (Verdict::Regressed, Some(ms), Some(Change::from_log(ms.ln(), 1e-4)));
    (problem.samples, problem.times_ms) = (4, [0.99, 1.0, 1.0, 1.01].map(|noise| noise * ms).to_vec());
}
