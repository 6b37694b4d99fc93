//! The built-in driver. It speaks MIOpenDriver's command line, output and databases, and really computes on the CPU,
//! so that the whole job runs on a machine without a GPU.

mod batchnorm;
mod conv;
mod find;
mod geometry;
mod host;
mod reference;
mod solver;
mod tables;

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

pub use host::target;

use crate::error::{Error, quoted};
use crate::problem::{Invocation, Shape};
use crate::suite::Suite;

/// The first argument that makes `miogate` act as this driver.
pub const COMMAND: &str = "cpu-driver";

const VERSION: &str = env!("CARGO_PKG_VERSION");
const NOTICE: &str = "This is miogate's CPU driver, not MIOpen: every time is CPU time, in planar FP32 on one thread.";

/// Why this suite is left out on the CPU, if it is. Each problem counts once, as it is timed once.
pub fn too_heavy(suite: &Suite) -> Option<String> {
    // ResNet-50 at batch 1 fits, and takes about a second a pass.
    const MOST_GFLOP: f64 = 15.0;
    const MOST_GB: f64 = 0.4;
    let total = |cost: fn(&Shape) -> f64| suite.layers.iter().map(|l| cost(&l.problem.shape)).sum::<f64>() / 1e9;
    [(total(Shape::flops), MOST_GFLOP, "GFLOP"), (total(tensor_bytes), MOST_GB, "GB of tensors")]
        .into_iter()
        .find(|(cost, most, _)| cost > most)
        .map(|(cost, most, unit)| format!("too heavy for the CPU driver: {cost:.2} {unit}, and its limit is {most}"))
}

fn tensor_bytes(shape: &Shape) -> f64 {
    let elements = match shape {
        Shape::Conv(conv) => geometry::Geometry::of(conv).lengths().iter().sum(),
        Shape::BatchNorm(norm) => 3 * batchnorm::Extent::of(norm).len(),
    };
    (elements * size_of::<f32>()) as f64
}

/// Acts as MIOpenDriver would with these arguments, and returns its exit status.
pub fn main(arguments: &[String]) -> u8 {
    if arguments == ["--version"] {
        say(format_args!("MIOpen (version: {VERSION}-miogate-cpu)\n{NOTICE}"));
        return 0;
    }
    say(format_args!("MIOpenDriver {}\n{NOTICE}", arguments.join(" ")));
    if arguments.iter().any(|word| ["-h", "-?", "--help"].contains(&word.as_str())) {
        say(HELP);
        return 0;
    }
    let Err(Failure { step, status, cause }) = launch(arguments) else { return 0 };
    complain(format_args!("MIOpen Error: {cause}"));
    say(format_args!("{step}() FAILED, rc = {status}"));
    status
}

const HELP: &str = "MIOpen Driver Input Flags:

      --iter               -i        Iterations; the time is the mean of all but the first (Default=10, bnorm 1)
      --time               -t        1 prints times (Default=0)
      --wall               -w        1 prints wall-clock times too (Default=0)
      --verify             -V        1 checks the result against a plain FP64 computation (Default=1)
      --gpualloc           -G        conv: accepted, and needs -V 0 (Default=0)
      --search             -s        conv: 1 tunes the solvers when they are ranked (Default=0)
      --solution           -S        conv: CpuIm2colGemm or CpuDirect, by name or id (Default=-1, the fastest)

The flags that describe a problem are MIOpenDriver's own, for conv and bnorm:

      miogate cpu-driver conv -n 1 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -t 1
      miogate cpu-driver bnorm -n 8 -c 64 -H 56 -W 56 -m 1 --forw 1 -t 1 -i 10";

fn launch(arguments: &[String]) -> Result<(), Failure> {
    let invocation = Invocation::parse(arguments).map_err(Failure::usage)?;
    let options = Options::of(&invocation).map_err(Failure::usage)?;
    match &invocation.shape {
        Shape::Conv(shape) => conv::run(shape, &invocation, &options),
        Shape::BatchNorm(shape) => batchnorm::run(shape, &options),
    }
}

/// The flags about how to run that every operation has.
struct Options {
    iterations: u32,
    time: bool,
    wall: bool,
    verify: bool,
}

impl Options {
    fn of(invocation: &Invocation) -> Result<Self, Error> {
        let number = |name: &str, least: u32| {
            let text = invocation.flag(name);
            text.parse().ok().filter(|&value| value >= least).ok_or_else(|| {
                Error::input(format!("--{name} is {}", quoted(text))).help(format!("use a whole number from {least}"))
            })
        };
        let verify = number("verify", 0)? == 1;
        if verify && invocation.flag("gpualloc") == "1" {
            return Err(Error::input("-G 1 cannot be verified").help("add -V 0"));
        }
        Ok(Self { iterations: number("iter", 1)?, time: number("time", 0)? > 0, wall: number("wall", 0)? > 0, verify })
    }
}

/// The step of MIOpenDriver that would have failed, and MIOpen's status for the cause.
#[derive(Debug)]
struct Failure {
    step: &'static str,
    status: u8,
    cause: String,
}

impl Failure {
    fn usage(cause: impl Display) -> Self {
        Self { step: "ParseCmdLineArgs", status: 1, cause: cause.to_string() }
    }

    fn setting(cause: impl Display) -> Self {
        Self { step: "AllocateBuffersAndCopy", status: 3, cause: cause.to_string() }
    }

    fn memory(cause: impl Display) -> Self {
        Self { step: "AllocateBuffersAndCopy", status: 4, cause: cause.to_string() }
    }
}

fn say(line: impl Display) {
    let _ = writeln!(stdout().lock(), "{line}");
}

fn complain(line: impl Display) {
    let _ = writeln!(stderr().lock(), "{line}");
}

#[cfg(test)]
mod tests;
