//! Time and peak memory of `trace report`, beside those of only parsing the same file into a JSON tree.
//! It reads the 61 MB PyTorch trace if RIG_DATA is set, and always a synthetic trace of about that size.

#![allow(clippy::unwrap_used)]

mod cost;

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use cost::Cost;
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
        println!("  trace report {ours}\n  JSON tree    {tree}");
        println!(
            "  ratio        {:.2} of the CPU time, {:.3} of the memory",
            ours.cpu / tree.cpu,
            ours.megabytes / tree.megabytes
        );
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

fn best_of_five(command: &mut Command) -> Cost {
    Cost::quickest((0..5).map(|_| Cost::of(command, 0)))
}
