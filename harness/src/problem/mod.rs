//! What MIOpenDriver can be asked to time. A problem is one operation, shape and direction;
//! a shape is the problems that one launch can time together.

mod batchnorm;
mod conv;
mod flags;
mod key;

use std::fmt;
use std::str::FromStr;

pub use batchnorm::{BatchNorm, BatchNormPass};
pub use conv::{Axis, Conv};
pub use key::{geometry_of_key, perf_key_of_find_key};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, quoted};
use flags::Flags;

pub const PROGRAM: &str = "MIOpenDriver";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Forward,
    BackwardData,
    BackwardWeights,
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Forward, Self::BackwardData, Self::BackwardWeights];

    /// Its bit in the driver's `-F` mask.
    pub fn bit(self) -> u32 {
        1 << self as u32
    }

    pub fn name(self) -> &'static str {
        ["forward", "backward-data", "backward-weights"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Precision {
    Fp32,
    Fp16,
    Bf16,
    Int8,
}

impl Precision {
    pub const ALL: [Self; 4] = [Self::Fp32, Self::Fp16, Self::Bf16, Self::Int8];

    /// As keys and suite names spell it.
    pub fn name(self) -> &'static str {
        ["FP32", "FP16", "BF16", "INT8"][self as usize]
    }

    /// What follows `conv` or `bnorm` in the driver's base command.
    fn suffix(self) -> &'static str {
        ["", "fp16", "bfp16", "int8"][self as usize]
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let spelt = |p: &Self| !word.is_empty() && [p.name(), p.suffix()].iter().any(|s| s.eq_ignore_ascii_case(word));
        Self::ALL.into_iter().find(spelt).ok_or_else(|| {
            Error::input(format!("{} is not a precision", quoted(word))).help("use fp32, fp16, bf16 or int8")
        })
    }
}

/// The order of a tensor's axes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Layout {
    /// NCHW or NCDHW.
    Planar,
    /// NHWC or NDHWC.
    ChannelsLast,
    /// CHWN, which exists in 2D only.
    BatchLast,
}

impl Layout {
    pub fn name(self, dimensions: usize) -> &'static str {
        let names = if dimensions == 3 { ["NCDHW", "NDHWC", "CHWN"] } else { ["NCHW", "NHWC", "CHWN"] };
        names[self as usize]
    }

    fn parse(word: &str, dimensions: usize) -> Result<Self> {
        let known = &[Self::Planar, Self::ChannelsLast, Self::BatchLast][..if dimensions == 3 { 2 } else { 3 }];
        known.iter().copied().find(|layout| layout.name(dimensions).eq_ignore_ascii_case(word)).ok_or_else(|| {
            let names: Vec<_> = known.iter().map(|layout| layout.name(dimensions)).collect();
            Error::input(format!("{} is not a {dimensions}D layout", quoted(word)))
                .help(format!("use {}", names.join(", ")))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Shape {
    Conv(Conv),
    BatchNorm(BatchNorm),
}

impl Shape {
    /// The base command and the flags that ask for these directions, without any flag about how to run.
    pub fn arguments(&self, directions: &[Direction]) -> Vec<String> {
        let text = match self {
            Self::Conv(conv) => conv.arguments(directions),
            Self::BatchNorm(norm) => norm.arguments(),
        };
        text.split(' ').map(str::to_owned).collect()
    }

    pub fn precision(&self) -> Precision {
        match self {
            Self::Conv(conv) => conv.precision,
            Self::BatchNorm(norm) => norm.precision,
        }
    }

    pub fn batch(&self) -> u32 {
        match self {
            Self::Conv(conv) => conv.batch,
            Self::BatchNorm(norm) => norm.batch,
        }
    }

    /// Arithmetic operations in one direction.
    pub fn flops(&self) -> f64 {
        match self {
            Self::Conv(conv) => conv.flops(),
            Self::BatchNorm(norm) => norm.flops(),
        }
    }

    pub fn as_conv(&self) -> Option<&Conv> {
        match self {
            Self::Conv(conv) => Some(conv),
            Self::BatchNorm(_) => None,
        }
    }
}

/// Stored as its command, which means the same to every release, unlike a key that we derive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Problem {
    pub shape: Shape,
    pub direction: Direction,
}

impl Problem {
    /// The find-db key. Batch norm has none.
    pub fn key(&self) -> Option<String> {
        self.shape.as_conv().map(|conv| key::find_key(conv, self.direction))
    }

    /// The convolution that a find-db key describes.
    pub fn from_key(key: &str) -> Result<Self> {
        key::problem_of(key)
    }

    /// A short name for people: the key, or something like one.
    pub fn label(&self) -> String {
        match &self.shape {
            Shape::Conv(conv) => key::find_key(conv, self.direction),
            Shape::BatchNorm(norm) => norm.label(),
        }
    }
}

/// The canonical command, such as `MIOpenDriver conv -n 1 ... -F 1`.
impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Conv(conv) => write!(out, "{PROGRAM} {}", conv.arguments(&[self.direction])),
            Shape::BatchNorm(norm) => write!(out, "{PROGRAM} {}", norm.arguments()),
        }
    }
}

/// Reads back a command that names exactly one problem.
impl FromStr for Problem {
    type Err = Error;

    fn from_str(command: &str) -> Result<Self> {
        let words: Vec<&str> = command.split_whitespace().collect();
        let Invocation { shape, directions, .. } = Invocation::parse(words.strip_prefix(&[PROGRAM]).unwrap_or(&words))?;
        match directions[..] {
            [direction] => Ok(Self { shape, direction }),
            _ => Err(Error::input("this command names several problems").help("give it -F 1, -F 2 or -F 4")),
        }
    }
}

impl From<Problem> for String {
    fn from(problem: Problem) -> Self {
        problem.to_string()
    }
}

impl TryFrom<String> for Problem {
    type Error = Error;

    fn try_from(command: String) -> Result<Self> {
        command.parse()
    }
}

/// One driver command line, understood.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub shape: Shape,
    /// In the driver's order, and never empty.
    pub directions: Vec<Direction>,
    /// What the command asks for that is no part of a problem and that a maintainer may expect to count.
    pub notes: Vec<String>,
    flags: Flags,
}

impl Invocation {
    /// Parses `BASE [FLAG VALUE]...`, refusing whatever the real driver would silently misread.
    pub fn parse(words: &[impl AsRef<str>]) -> Result<Self> {
        let Some((base, rest)) = words.split_first() else {
            return Err(Error::input("the command has no operation").help("follow MIOpenDriver with conv or bnorm"));
        };
        let base = base.as_ref();
        let mut notes = Vec::new();
        if let Some(precision) = conv::precision_of(base) {
            let flags = Flags::parse(flags::CONV, rest)?;
            let (conv, directions) = Conv::from_flags(precision, &flags, &mut notes)?;
            Ok(Self { shape: Shape::Conv(conv), directions, notes, flags })
        } else if let Some(types) = batchnorm::types_of(base) {
            let flags = Flags::parse(flags::BATCH_NORM, rest)?;
            let norm = BatchNorm::from_flags(types, &flags, &mut notes)?;
            Ok(Self { directions: vec![norm.direction()], shape: Shape::BatchNorm(norm), notes, flags })
        } else {
            Err(Error::input(format!("{} is not an operation that miogate times", quoted(base))).help(
                "it times conv, convfp16, convbfp16, convint8, bnorm, bnormfp16, bnormbfp16, bnormfp16fp32 and \
                 bnormbfp16fp32, in lower case",
            ))
        }
    }

    /// Whether `word` is a base command that [`Self::parse`] accepts.
    pub fn is_operation(word: &str) -> bool {
        conv::precision_of(word).is_some() || batchnorm::types_of(word).is_some()
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.directions.iter().map(|&direction| Problem { shape: self.shape.clone(), direction })
    }

    /// The value of a flag, by its long name, or else the driver's default.
    pub fn flag(&self, name: &str) -> &str {
        self.flags.text(name)
    }
}

/// Refuses a tensor that no device could hold, so that no later product overflows.
fn check_elements(tensor: &str, sizes: impl IntoIterator<Item = u64>) -> Result<()> {
    const MOST: u64 = 1 << 44;
    match sizes.into_iter().try_fold(1u64, u64::checked_mul) {
        Some(..=MOST) => Ok(()),
        _ => Err(Error::input(format!("the {tensor} tensor has over 2^44 elements")).help("check the sizes")),
    }
}

#[cfg(test)]
mod tests;
