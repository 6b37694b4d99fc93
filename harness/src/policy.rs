//! Thresholds and waivers, as `miogate.toml` gives them. Names in it are patterns in which `*` stands for any text.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, quoted};
use crate::problem::Problem;
use crate::suite::Suite;

const GPU_THRESHOLD: Percent = Percent(5.0);
/// A shared CPU runs at half speed for seconds on end, even by its own clock, when its sibling thread is busy.
const CPU_THRESHOLD: Percent = Percent(150.0);
const CARD_SPREAD: Percent = Percent(1.0);

/// A slowdown above zero.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(f64);

impl Percent {
    /// As a difference of logarithms, which is the gate's unit.
    pub fn log(self) -> f64 {
        (self.0 / 100.0).ln_1p()
    }
}

impl TryFrom<f64> for Percent {
    type Error = String;

    fn try_from(percent: f64) -> std::result::Result<Self, String> {
        let sane = (0.01..=1e6).contains(&percent);
        sane.then_some(Self(percent)).ok_or_else(|| format!("{percent} is not a percentage from 0.01 to 1000000"))
    }
}

impl std::str::FromStr for Percent {
    type Err = String;

    fn from_str(word: &str) -> std::result::Result<Self, String> {
        word.trim_end_matches('%').parse::<f64>().map_err(|_| "use a percentage, such as 5".to_owned())?.try_into()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// From the flag or its variable, which beat every rule.
    #[serde(skip)]
    forced: Option<Percent>,
    threshold: Option<Percent>,
    card_spread: Option<Percent>,
    target: Rules,
    suite: Rules,
    problem: Rules,
    waiver: Vec<Waiver>,
}

type Rules = BTreeMap<String, Rule>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    threshold: Percent,
}

/// Permission for a change to be slower. A pattern that is left out matches everything.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    target: Option<String>,
    suite: Option<String>,
    problem: Option<String>,
    pub up_to: Percent,
    #[serde(deserialize_with = "not_blank")]
    pub reason: String,
}

fn not_blank<'de, D: serde::Deserializer<'de>>(input: D) -> std::result::Result<String, D::Error> {
    let reason = String::deserialize(input)?;
    if reason.trim().is_empty() { Err(serde::de::Error::custom("a waiver needs a reason")) } else { Ok(reason) }
}

impl Policy {
    /// The top-level keys that belong to the policy.
    pub const KEYS: [&str; 6] = ["threshold", "card_spread", "target", "suite", "problem", "waiver"];

    pub fn parse(text: &str) -> Result<Self> {
        from_toml(text)
    }

    /// This policy under `--threshold`, if that was given.
    pub fn with_threshold(&self, forced: Option<Percent>) -> Self {
        Self { forced, ..self.clone() }
    }

    pub fn forced_percent(&self) -> Option<f64> {
        self.forced.map(|percent| percent.0)
    }

    /// A remark on each rule and waiver that is about none of these suites' problems.
    pub fn idle(&self, suites: &[Suite]) -> Vec<String> {
        let problems = || suites.iter().flat_map(|suite| suite.layers.iter().map(move |layer| (suite, &layer.problem)));
        let of_suites = self.suite.keys().filter(|pattern| !suites.iter().any(|suite| matches(pattern, &suite.name)));
        let of_problems = self.problem.keys().filter(|pattern| {
            !problems().any(|(_, problem)| names_of(problem).iter().any(|name| matches(pattern, name)))
        });
        let waivers = self.waiver.iter();
        let waivers =
            waivers.filter(|it| !problems().any(|(suite, problem)| it.covers_problem(&[&suite.name], problem)));
        let rules = of_suites.chain(of_problems).map(|pattern| format!("the rule for {}", quoted(pattern)));
        rules
            .chain(waivers.map(|waiver| format!("the waiver {}", quoted(&waiver.reason))))
            .map(|what| {
                format!("{what} matches nothing; a pattern must match a whole name, and `*` stands for any text")
            })
            .collect()
    }

    /// The threshold wherever no suite or problem has its own. The top-level key is meant for GPUs.
    pub fn of_target(&self, target: &str) -> Percent {
        let default = if is_cpu(target) { CPU_THRESHOLD } else { self.threshold.unwrap_or(GPU_THRESHOLD) };
        self.forced.or_else(|| most_specific(&self.target, &[target])).unwrap_or(default)
    }

    pub fn of_suite(&self, target: &str, suite: &str) -> Percent {
        self.forced.or_else(|| most_specific(&self.suite, &[suite])).unwrap_or_else(|| self.of_target(target))
    }

    /// A problem that several suites share takes the strictest of the rules that name one of them.
    pub fn of_problem(&self, target: &str, suites: &[&str], problem: &Problem) -> Percent {
        let own = || (!self.problem.is_empty()).then(|| most_specific(&self.problem, &names_of(problem)))?;
        let inherited = || {
            suites.iter().filter_map(|suite| most_specific(&self.suite, &[suite])).min_by(|a, b| a.0.total_cmp(&b.0))
        };
        self.forced.or_else(own).or_else(inherited).unwrap_or_else(|| self.of_target(target))
    }

    /// How far two cards of one model are assumed to differ until a baseline has seen several.
    pub fn card_spread(&self) -> Percent {
        self.card_spread.unwrap_or(CARD_SPREAD)
    }

    pub fn waivers(&self, target: &str) -> impl Iterator<Item = &Waiver> {
        self.waiver.iter().filter(move |waiver| waiver.target.as_ref().is_none_or(|pattern| matches(pattern, target)))
    }
}

impl Waiver {
    pub fn covers_problem(&self, suites: &[&str], problem: &Problem) -> bool {
        self.suite.as_ref().is_none_or(|pattern| suites.iter().any(|suite| matches(pattern, suite)))
            && self.problem.as_ref().is_none_or(|pattern| names_of(problem).iter().any(|name| matches(pattern, name)))
    }

    /// What a baseline remembers it by, so that it excuses one slowdown and not the next one too.
    pub fn identity(&self) -> String {
        let [suite, problem] = [&self.suite, &self.problem].map(|pattern| pattern.as_deref().unwrap_or("*"));
        format!("{} (suite {suite}, problem {problem}, up to {}%)", self.reason, self.up_to.0)
    }
}

/// Whether a target is the built-in driver's.
pub fn is_cpu(target: &str) -> bool {
    target.starts_with("cpu")
}

fn names_of(problem: &Problem) -> [String; 2] {
    [problem.label(), problem.to_string()]
}

/// Of the rules that match one of `names`, the one with the longest pattern.
fn most_specific(rules: &Rules, names: &[impl AsRef<str>]) -> Option<Percent> {
    let matching = rules.iter().filter(|(pattern, _)| names.iter().any(|name| matches(pattern, name.as_ref())));
    matching.max_by_key(|(pattern, _)| pattern.len()).map(|(_, rule)| rule.threshold)
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

/// Deserialises TOML. The error gives the line but does not quote it, since it could hold a password.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let rest = error.span().and_then(|span| text.get(span.start..)).unwrap_or_default();
        let line = rest.lines().next().unwrap_or_default();
        let help = match line.as_bytes() {
            [b',', b'0'..=b'9', ..] => "write a decimal point, not a comma",
            _ if line.contains(['\u{a0}', '\u{201c}', '\u{2018}']) => "replace the no-break spaces and curly quotes",
            _ if error.message().contains("expected f64") => "write a plain number, without quotes or a unit",
            _ => "docs/options.md describes each setting",
        };
        let described = Error::input(error.message().trim_end()).help(help);
        error.span().into_iter().fold(described, |described, span| described.at_line(line_at(text, span.start)))
    })
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_rule_wins_and_the_flag_beats_all() {
        let text = "threshold = 6\n[target.'gfx9*']\nthreshold = 7\n[suite.'A*']\nthreshold = 9\n[suite.B]\nthreshold = 8\n\
                    [problem.'*-FP32-W']\nthreshold = 20";
        let mut policy = Policy::parse(text).unwrap();
        let of = |policy: &Policy, target, suites: &[&str], mask: u8| {
            policy.of_problem(target, suites, &format!("conv -F {mask}").parse().unwrap()).0
        };
        assert_eq!([of(&policy, "gfx1100_96", &[], 1), of(&policy, "gfx90a_110", &[], 1)], [6.0, 7.0]);
        assert_eq!([of(&policy, "cpu-x", &["C"], 1), of(&policy, "gfx90a_110", &["A1", "C"], 1)], [150.0, 9.0]);
        assert_eq!([of(&policy, "x", &["A1", "B"], 1), of(&policy, "x", &["B"], 4)], [8.0, 20.0]);
        policy.forced = Some(Percent(3.0));
        assert_eq!(of(&policy, "cpu-x", &["B"], 4), 3.0);
    }

    #[test]
    fn bad_rules_are_refused_with_their_line() {
        let cases = [
            ("\nthreshold = -1", 2, "not a percentage"),
            ("threshold = 7,5", 1, "decimal point"),
            ("threshold\u{a0}= 7", 1, "no-break"),
            ("threshold = '7%'", 1, "plain number"),
            ("[suite.A]\ntreshold = 5", 2, "unknown field"),
            ("\n[[waiver]]\nup_to = 5", 2, "reason"),
            ("[[waiver]]\nup_to = 5\nreason = ' '", 3, "needs a reason"),
        ];
        for (text, line, cause) in cases {
            let error = Policy::parse(text).unwrap_err();
            assert!(error.line == Some(line) && error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn damaged_settings_give_usable_thresholds_or_an_error() {
        let valid =
            "threshold = 6\n[suite.'A*b*']\nthreshold = 9.5\n[[waiver]]\nproblem = '*W'\nup_to = 15\nreason = 'why'";
        for damaged in crate::damage::variants(valid) {
            match Policy::parse(&damaged) {
                Ok(policy) => assert!((1e-5..10.0).contains(&policy.of_suite("gfx90a_110", "Aébé").log()), "{damaged}"),
                Err(error) => assert!(error.help.is_some(), "{error}"),
            }
        }
    }

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(matches("*", "") && matches("a*b*c", "a-b-b-c") && matches("*b*", "b"));
        assert!(!matches("a*a", "a") && !matches("a", "ab") && !matches("*c*b*", "bc"));
    }
}
