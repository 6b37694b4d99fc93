//! What regressions have in common, so that 200 red rows read as one sentence. Pure.
//!
//! A pattern is up to three traits. A beam search finds the one that covers the most regressions and the fewest
//! sound problems; its problems are set aside, and the search starts again.

use std::collections::HashMap;
use std::fmt;

use crate::outcome::{ProblemResult, Verdict};
use crate::problem::{Direction, Precision, Shape};
use crate::words;

const MOST_PATTERNS: usize = 6;
const MOST_TRAITS: usize = 3;
const BEAM: usize = 8;
const FEWEST_PROBLEMS: usize = 3;
/// A sound problem costs a pattern as much as three regressions earn it, so it must be right three times in four.
const MISS_COST: f64 = 3.0;
/// In log likelihood, what each trait must explain. There are about e^4 traits to choose from.
const EVIDENCE_PER_TRAIT: f64 = 4.0;

/// In the order in which they are said. Of two traits that explain the same, the earlier is named.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Trait<'a> {
    Direction(Direction),
    Precision(Precision),
    Kind(&'static str),
    Filter(Vec<u32>),
    Stride(u32),
    Batch(u32),
    NewSolver,
    Left(&'a str),
    Solver(&'a str),
    Suite(&'a str),
}

fn traits(result: &ProblemResult) -> Vec<Trait<'_>> {
    let shape = &result.command.shape;
    let mut traits = vec![Trait::Precision(shape.precision()), Trait::Batch(shape.batch())];
    match shape {
        Shape::Conv(conv) => {
            let depthwise = conv.groups > 1 && conv.groups == conv.in_channels;
            let kinds = [
                (true, conv.layouts[0].name(conv.axes.len())),
                (conv.transposed, "transposed"),
                (conv.groups > 1, "grouped"),
                (depthwise, "depthwise"),
                (conv.axes.len() == 3, "3D"),
            ];
            traits.extend(kinds.into_iter().filter(|(holds, _)| *holds).map(|(_, kind)| Trait::Kind(kind)));
            traits.push(Trait::Direction(result.command.direction));
            traits.push(Trait::Filter(conv.axes.iter().map(|axis| axis.filter).collect()));
            traits.extend(conv.axes.iter().map(|axis| axis.stride).max().map(Trait::Stride));
        }
        Shape::BatchNorm(_) => traits.push(Trait::Kind("batch-norm")),
    }
    traits.extend(result.solver.as_deref().map(Trait::Solver));
    if let Some((old, _)) = super::view::solver_change(result) {
        traits.extend([Trait::NewSolver, Trait::Left(old)]);
    }
    traits.extend(result.suites.iter().map(|suite| Trait::Suite(suite)));
    traits
}

/// Problems that share some traits, most of which regressed.
#[derive(Debug)]
pub struct Pattern<'a> {
    traits: Vec<Trait<'a>>,
    /// How many compared problems have the traits.
    sharing: usize,
    /// The slowdown in percent of each of them that regressed, in rising order.
    slowdowns: Vec<f64>,
}

impl fmt::Display for Pattern<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut before, mut after) = (String::new(), String::new());
        let name = |text: &str| words::line(text, 120);
        for shared in &self.traits {
            match shared {
                Trait::Direction(direction) => before += &format!("{} ", direction.name()),
                Trait::Precision(precision) => before += &format!("{} ", precision.name()),
                Trait::Kind(kind) => before += &format!("{kind} "),
                Trait::Filter(sizes) => before += &format!("{} ", words::sizes(sizes.iter().copied())),
                Trait::Stride(stride) => after += &format!(" with stride {stride}"),
                Trait::Batch(batch) => after += &format!(" at batch {batch}"),
                Trait::NewSolver => after += " whose solver changed",
                Trait::Left(solver) => after += &format!(" that left {}", name(solver)),
                Trait::Solver(solver) => after += &format!(" on {}", name(solver)),
                Trait::Suite(suite) => after += &format!(" in {}", name(suite)),
            }
        }
        let (slow, sharing) = (self.slowdowns.len(), self.sharing);
        let [least, median, most] = [0, slow / 2, slow - 1].map(|at| self.slowdowns[at]);
        let range = format!("{least:+.0}% to {most:+.0}%");
        if slow == sharing {
            write!(out, "Every {before}problem{after} is {median:.0}% slower ({slow} problems, {range})")
        } else {
            write!(out, "{slow} of the {sharing} {before}problems{after} are {median:.0}% slower ({range})")
        }
    }
}

struct Case {
    /// Indices of its traits.
    traits: Vec<usize>,
    /// In percent, if it regressed.
    slowdown: Option<f64>,
    /// Slow, but excused or not proven so: evidence neither for nor against a pattern.
    doubtful: bool,
}

impl Case {
    fn has(&self, rule: &[usize]) -> bool {
        rule.iter().all(|wanted| self.traits.contains(wanted))
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    hits: usize,
    misses: usize,
}

impl Tally {
    fn with(self, case: &Case) -> Self {
        let hit = case.slowdown.is_some();
        Self { hits: self.hits + usize::from(hit), misses: self.misses + usize::from(!hit) }
    }

    fn rate(self) -> f64 {
        self.hits as f64 / (self.hits + self.misses) as f64
    }

    /// The log likelihood ratio of these problems' own rate of regressions to the rate of `all`.
    fn evidence(self, all: Self) -> f64 {
        let term =
            |count: usize, own: f64, common: f64| if count == 0 { 0.0 } else { count as f64 * (own / common).ln() };
        let size = term(self.hits, self.rate(), all.rate()) + term(self.misses, 1.0 - self.rate(), 1.0 - all.rate());
        size.copysign(self.rate() - all.rate())
    }
}

/// The patterns among `results`, strongest first, and how many regressions fit none.
pub fn find<'a>(results: &[&'a ProblemResult]) -> (Vec<Pattern<'a>>, usize) {
    let regressions = results.iter().filter(|result| slowdown(result).is_some()).count();
    if regressions < FEWEST_PROBLEMS {
        return (Vec::new(), regressions);
    }
    let (names, cases) = cases(results);
    let mut open: Vec<&Case> = cases.iter().filter(|case| !case.doubtful).collect();
    let mut patterns = Vec::new();
    while let Some(rule) = (patterns.len() < MOST_PATTERNS).then(|| best_rule(&open, names.len())).flatten() {
        open.retain(|case| !case.has(&rule));
        let sharing: Vec<&Case> = cases.iter().filter(|case| case.has(&rule)).collect();
        let mut slowdowns: Vec<f64> = sharing.iter().filter_map(|case| case.slowdown).collect();
        slowdowns.sort_by(f64::total_cmp);
        let traits = rule.iter().map(|&index| names[index].clone()).collect();
        patterns.push(Pattern { traits, sharing: sharing.len(), slowdowns });
    }
    (patterns, open.iter().filter(|case| case.slowdown.is_some()).count())
}

fn slowdown(result: &ProblemResult) -> Option<f64> {
    result.change.filter(|_| result.verdict == Verdict::Regressed && result.fails()).map(|change| change.percent)
}

/// Every trait that a regression has, and the compared problems in terms of them.
fn cases<'a>(results: &[&'a ProblemResult]) -> (Vec<Trait<'a>>, Vec<Case>) {
    let mut names: Vec<Trait> = results.iter().filter(|r| slowdown(r).is_some()).flat_map(|r| traits(r)).collect();
    names.sort_unstable();
    names.dedup();
    let index: HashMap<&Trait, usize> = names.iter().zip(0..).collect();
    let case = |result: &&'a ProblemResult| {
        let suspect = result.change?.percent > result.threshold_percent / 2.0 && result.verdict != Verdict::Pass;
        let traits = traits(result).iter().filter_map(|shared| index.get(shared).copied()).collect();
        Some(Case { traits, slowdown: slowdown(result), doubtful: suspect && slowdown(result).is_none() })
    };
    let cases = results.iter().filter_map(case).collect();
    (names, cases)
}

fn best_rule(cases: &[&Case], traits: usize) -> Option<Vec<usize>> {
    let all = cases.iter().fold(Tally::default(), |tally, case| tally.with(case));
    let mut seen = vec![(Vec::new(), all)];
    let mut beam = seen.clone();
    for _ in 0..MOST_TRAITS {
        beam = beam.iter().flat_map(|(rule, _)| narrowed(rule, cases, traits)).collect();
        beam.sort_by(|a, b| b.1.evidence(all).total_cmp(&a.1.evidence(all)).then_with(|| a.0.cmp(&b.0)));
        beam.dedup_by(|a, b| a.0 == b.0);
        seen.extend(beam.iter().cloned());
        beam.truncate(BEAM);
    }
    let score = |(rule, tally): &(Vec<usize>, Tally)| {
        tally.hits as f64 - MISS_COST * tally.misses as f64 - 0.5 * rule.len() as f64
    };
    let beyond_chance = |(rule, tally): &(Vec<usize>, Tally)| {
        tally.hits >= FEWEST_PROBLEMS && tally.evidence(all) >= EVIDENCE_PER_TRAIT * rule.len() as f64
    };
    let best = seen.into_iter().filter(beyond_chance).min_by(|a, b| score(b).total_cmp(&score(a)));
    best.filter(|best| score(best) > 0.0).map(|(rule, _)| rule)
}

/// `rule` with each further trait that leaves it enough regressions.
fn narrowed(rule: &[usize], cases: &[&Case], traits: usize) -> Vec<(Vec<usize>, Tally)> {
    let mut tallies = vec![Tally::default(); traits];
    for case in cases.iter().filter(|case| case.has(rule)) {
        case.traits.iter().for_each(|&index| tallies[index] = tallies[index].with(case));
    }
    let worthwhile = |(index, tally): &(usize, Tally)| tally.hits >= FEWEST_PROBLEMS && !rule.contains(index);
    let longer = |(index, tally)| {
        let mut rule = [rule, &[index]].concat();
        rule.sort_unstable();
        (rule, tally)
    };
    tallies.into_iter().enumerate().filter(worthwhile).map(longer).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::sample;

    fn said(mut slow: impl FnMut(&mut ProblemResult) -> bool) -> (Vec<String>, usize) {
        let mut problems = sample::report(720).problems;
        problems.iter_mut().for_each(|problem| _ = slow(problem).then(|| sample::slow(problem, 12.0)));
        let (patterns, others) = find(&problems.iter().collect::<Vec<_>>());
        (patterns.iter().map(|pattern| pattern.to_string().replace("+12% to +12%", "..")).collect(), others)
    }

    fn is_weights(problem: &ProblemResult) -> bool {
        problem.command.direction == Direction::BackwardWeights
    }

    #[test]
    fn a_shared_cause_is_one_sentence_with_no_needless_trait() {
        assert_eq!(said(|_| true).0, ["Every problem is 12% slower (720 problems, ..)"]);
        assert_eq!(
            said(|problem| is_weights(problem) && problem.solver.as_deref() == Some("Gemm")),
            (vec!["Every backward-weights problem on Gemm is 12% slower (120 problems, ..)".to_owned()], 0)
        );
    }

    #[test]
    fn two_causes_are_two_sentences_and_strays_are_counted() {
        let (sentences, others) = said(|problem| {
            let key = problem.command.label();
            key.ends_with("FP16-F") && key.contains("3x3") || is_weights(problem) || key.starts_with("1-32-32-1x1")
        });
        assert_eq!(sentences[0], "Every backward-weights problem is 12% slower (240 problems, ..)");
        assert_eq!(sentences[1..], ["Every forward FP16 3x3 problem is 12% slower (60 problems, ..)"]);
        assert_eq!(others, 1);
    }

    #[test]
    fn exceptions_are_admitted_and_a_change_of_solver_is_named() {
        let mut index = 0;
        let (sentences, _) = said(|problem| {
            index += 1;
            problem.solver = if index % 7 == 0 { Some("Naive".into()) } else { problem.solver.take() };
            index % 7 == 0 && index > 14
        });
        assert_eq!(sentences, ["100 of the 102 problems whose solver changed are 12% slower (..)"]);
    }

    #[test]
    fn scattered_regressions_make_no_pattern() {
        let mut random = fastrand::Rng::with_seed(3);
        for share in [0.01, 0.05, 0.2, 0.5, 0.6].repeat(4) {
            assert_eq!(said(|_| random.f64() < share).0, [""; 0], "{share}");
        }
    }
}
