//! Time and peak memory of `trace report`, beside those of only parsing the same file into a JSON tree.
//! It reads the 61 MB PyTorch trace if RIG_DATA is set, and always a synthetic trace of about that size.

#![allow(clippy::unwrap_used)]

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

const AS_TREE: &str = "--as-tree";

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.get(1).is_some_and(|first| first == AS_TREE) {
        let mut text = Vec::new();
        GzDecoder::new(File::open(&arguments[2]).unwrap()).read_to_end(&mut text).unwrap();
        std::hint::black_box(serde_json::from_slice::<serde_json::Value>(&text).unwrap());
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let synthetic = folder.path().join("synthetic.json.gz");
    write_synthetic(&synthetic);
    let real = std::env::var_os("RIG_DATA").map(|data| PathBuf::from(data).join("traces/torch_owlv2_mi300x.json.gz"));
    for trace in real.into_iter().chain([synthetic]) {
        let ours = best_of_five(Command::new(env!("CARGO_BIN_EXE_miogate")).args(["trace", "report"]).arg(&trace));
        let tree = best_of_five(Command::new(&arguments[0]).arg(AS_TREE).arg(&trace));
        println!("{}", trace.file_name().unwrap().display());
        for (name, [wall, cpu, peak]) in [("trace report", ours), ("JSON tree", tree)] {
            println!("  {name:13}{wall:5.2} s wall {cpu:5.2} s CPU {peak:5.0} MB");
        }
        println!("  ratio        {:.2} of the CPU time, {:.3} of the memory", ours[1] / tree[1], ours[2] / tree[2]);
    }
}

/// Operators, each with a launch, a kernel and the Python frames that make up most of a real trace.
fn write_synthetic(path: &Path) {
    let mut out = BufWriter::new(GzEncoder::new(File::create(path).unwrap(), Compression::fast()));
    let padding = "x".repeat(150);
    write!(out, "{{\"traceEvents\": [{{}}").unwrap();
    for id in 1..=10_000u64 {
        for cat in ["cpu_op", "cuda_runtime", "kernel"].into_iter().chain(["python_function"; 17]) {
            let (kind, ts) = (id % 50, 4_000_000_000_000 + id * 100);
            let args = format!(r#"{{"External id": {id}, "correlation": {id}, "device": 0}}"#);
            let place = format!(r#""pid": 1, "tid": 1, "ts": {ts}.125, "dur": 50.5"#);
            write!(
                out,
                ",\n{{\"ph\": \"X\", \"cat\": \"{cat}\", \"name\": \"{padding}{kind}\", {place}, \"args\": {args}}}"
            )
            .unwrap();
        }
    }
    write!(out, "]}}").unwrap();
    out.flush().unwrap();
}

/// The least wall seconds, CPU seconds and peak megabytes.
fn best_of_five(command: &mut Command) -> [f64; 3] {
    let runs: Vec<[f64; 3]> = (0..5).map(|_| measure(command)).collect();
    [0, 1, 2].map(|figure| runs.iter().map(|run| run[figure]).fold(f64::INFINITY, f64::min))
}

fn measure(command: &mut Command) -> [f64; 3] {
    let (started, mut status) = (Instant::now(), 0);
    let pid = command.stdout(Stdio::null()).spawn().map(|child| child.id() as libc::pid_t).unwrap();
    // SAFETY: `rusage` is plain integers, and `wait4` writes only to the two values that it is given.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(pid, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    let cpu = [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    [started.elapsed().as_secs_f64(), cpu, usage.ru_maxrss as f64 * 1024.0 / 1e6]
}
