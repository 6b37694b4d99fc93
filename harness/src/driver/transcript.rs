//! Reads the driver's output line by line. Its exit code never proves success: failed verification,
//! a failed backward-weights call and most bad arguments all exit 0.

use crate::problem::Direction;

/// How lines that mean failure begin. Library logs can hold any of these words, but never start with them.
const FAILURE_STARTS: [&str; 13] = [
    "MIOpen Error:",
    "FAILED:",
    "Error:",
    "Error getting",
    "terminate called",
    "Memory access fault",
    "Int8 Backward Convolution is not supported",
    "Input Flag:",
    "Long Name:",
    "Illegal input flag",
    "MIOpen Driver Input Flags",
    "Invalid ",
    "  what():",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub direction: Direction,
    pub ms: f64,
    /// Batch norm and old drivers name none.
    pub solver: Option<String>,
    pub solver_id: Option<u32>,
    pub wall_ms: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// By direction.
    times: [Option<f64>; 3],
    solvers: [Option<(u32, String)>; 3],
    wall_times: [Option<f64>; 3],
    verified: [bool; 3],
    failure: Option<String>,
}

impl Transcript {
    pub fn read(&mut self, line: &[u8]) {
        // Logs are most of what a talkative launch prints.
        if line.starts_with(b"MIOpen(") {
            return;
        }
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end();
        let elapsed = |rest: &str| Some(rest.split_once("Elapsed: ")?.1.split(' ').next()?.parse().unwrap_or(f64::NAN));
        if is_failure(line) {
            self.failure.get_or_insert_with(|| line.trim().chars().filter(|c| !c.is_control()).take(300).collect());
        } else if line.contains(" Bias ") {
            // The bias step is timed and verified apart from the convolution.
        } else if let Some(rest) = line.strip_prefix("GPU Kernel ") {
            // Batch norm prints its minimum and then, with several iterations, its mean, which is the one we keep.
            let rest = rest.trim_start_matches("Min ").trim_start_matches("Avg ");
            if let Some(direction) = rest.strip_prefix("Time ").and_then(direction_of) {
                self.times[direction as usize] = elapsed(rest);
            }
        } else if let Some(direction) = line.strip_prefix("Wall-clock Time ").and_then(direction_of) {
            self.wall_times[direction as usize] = elapsed(line);
        } else if let Some(direction) = line.strip_prefix("MIOpen ").and_then(direction_of) {
            let solution = line.split_once("Solution: ").and_then(|(_, solution)| solution.split_once('/'));
            let named = solution.filter(|(_, name)| *name != "UNKNOWN");
            self.solvers[direction as usize] = named.map(|(id, name)| (id.parse().unwrap_or(0), name.to_owned()));
        } else if let Some(direction) = direction_of(line).filter(|_| line.contains(" Verifies ")) {
            self.verified[direction as usize] = true;
        }
    }

    /// The times as printed, good or not.
    pub fn timings(&self) -> Vec<Timing> {
        let timing = |direction: Direction| {
            let (solver_id, solver) = self.solvers[direction as usize].clone().unzip();
            let wall_ms = self.wall_times[direction as usize];
            Some(Timing { direction, ms: self.times[direction as usize]?, solver, solver_id, wall_ms })
        };
        Direction::ALL.into_iter().filter_map(timing).collect()
    }

    pub fn failure_line(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// What the output lacks, of a usable time for each of `directions` and, if asked for, their verification.
    pub fn shortfall(&self, directions: &[Direction], verifying: bool) -> Option<String> {
        directions.iter().find_map(|&direction| match self.times[direction as usize] {
            None => Some(format!("the driver printed no {} time", direction.name())),
            Some(ms) if !(1e-9..=1e9).contains(&ms) => {
                Some(format!("the driver printed a {} time of {ms} ms", direction.name()))
            }
            Some(_) if verifying && !self.verified[direction as usize] => {
                Some(format!("the driver did not verify {}", direction.name()))
            }
            Some(_) => None,
        })
    }
}

/// The direction that a phrase opens with.
fn direction_of(phrase: &str) -> Option<Direction> {
    if phrase.starts_with("Forward") {
        Some(Direction::Forward)
    } else if phrase.starts_with("Backward Weights") || phrase.starts_with("Backward Convolution Weights") {
        Some(Direction::BackwardWeights)
    } else {
        phrase.starts_with("Backward").then_some(Direction::BackwardData)
    }
}

fn is_failure(line: &str) -> bool {
    let says_failed = || line.contains("FAILED") || line.contains("Failed") || line.contains("() failed");
    let is_call = line.split_once("()").is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphabetic()));
    FAILURE_STARTS.iter().any(|start| line.starts_with(start))
        || (is_call || direction_of(line).is_some()) && says_failed()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8]) -> Transcript {
        let mut transcript = Transcript::default();
        text.split(|&byte| byte == b'\n').for_each(|line| transcript.read(line));
        transcript
    }

    #[test]
    fn logs_bias_and_warm_up_are_neither_times_nor_failures() {
        let transcript = read(
            b"MIOpen(HIP): Error [Find] FAILED: GPU Kernel Time Forward Conv. Elapsed: 9 ms\n\xff\xfe\n\
              Warm-up: Find() FAILED. Warm-up disabled.\n\
              MIOpen Forward Conv. Algorithm: 3, Solution: 139/Wino<2-3>\n\
              GPU Kernel Time Forward Conv. Elapsed: 0.500000 ms (average)\r\n\
              GPU Kernel Time Forward Conv. Bias Elapsed: 0.100000 ms\n\
              GPU Kernel Time Backward Weights Conv. Elapsed: 0.000000 ms (average)",
        );
        let first = &transcript.timings()[0];
        assert_eq!((first.ms, first.solver.as_deref(), transcript.failure_line()), (0.5, Some("Wino<2-3>"), None));
        let lacks = Direction::ALL.map(|direction| transcript.shortfall(&[direction], false).is_some());
        assert_eq!(lacks, [false, true, true]);
        assert!(transcript.shortfall(&[Direction::Forward], true).unwrap().contains("did not verify"));
    }

    #[test]
    fn damaged_output_never_passes_with_an_unusable_time() {
        let valid = "MIOpen Forward Conv. Algorithm: 3, Solution: 9/A\nGPU Kernel Time Forward Conv. Elapsed: 0.500000 ms (average)";
        for damaged in crate::damage::variants(valid) {
            let transcript = read(damaged.as_bytes());
            let usable = transcript.timings().first().is_some_and(|timing| timing.ms.is_finite() && timing.ms > 0.0);
            assert!(usable || transcript.shortfall(&[Direction::Forward], false).is_some(), "{damaged}");
        }
    }

    mod rig {
        use super::*;

        #[test]
        #[ignore = "needs RIG_DATA"]
        fn every_real_transcript_is_read_as_labelled() {
            let folder = std::fs::read_dir(std::env::var("RIG_DATA").unwrap() + "/transcripts").unwrap();
            let labels: Vec<_> =
                folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "json").collect();
            assert!(labels.len() > 50);
            for path in labels {
                let label: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
                let transcript = read(&std::fs::read(path.with_extension("txt")).unwrap());
                let as_json = |timing: &Timing| {
                    let direction = ["fwd", "bwd", "wrw"][timing.direction as usize];
                    serde_json::json!({"direction": direction, "kernel_ms": timing.ms, "solver": timing.solver})
                };
                assert_eq!(
                    label["timings"],
                    transcript.timings().iter().map(as_json).collect::<serde_json::Value>(),
                    "{path:?}"
                );

                let words: Vec<&str> = label["command"].as_str().unwrap().split(' ').collect();
                let value =
                    |flags: [&str; 2]| words.windows(2).rfind(|pair| flags.contains(&pair[0])).map(|pair| pair[1]);
                let mask: u32 = match (words[1].starts_with("bnorm"), value(["-F", "--forw"]).unwrap_or("0")) {
                    (true, _) => {
                        if value(["-b", "--back"]) == Some("1") {
                            2
                        } else {
                            1
                        }
                    }
                    (false, "0" | "8") => 7,
                    (false, mask) => mask.parse().unwrap(),
                };
                let timed = value(["-t", "--time"]) == Some("1");
                let due: Vec<_> = Direction::ALL.into_iter().filter(|d| timed && mask & d.bit() != 0).collect();
                let exited_well = label["signal"].is_null() && label["exit_code"].as_i64().unwrap_or(0) == 0;
                let good =
                    exited_well && transcript.failure_line().or(transcript.shortfall(&due, false).as_deref()).is_none();
                assert_eq!(good, label["outcome"] == "ok", "{path:?}");
            }
        }
    }
}
