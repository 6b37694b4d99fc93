use std::io::BufReader;

use fastrand::Rng;
use serde_json::{Value, json};

use super::diff::{By, Change, Limits, compare};
use super::timeline::{Class, Timeline};
use super::*;

const LIMITS: Limits = Limits { threshold_percent: 5.0, min_share_percent: 1.0 };

fn report(text: &str) -> Result<Report> {
    Trace::read(text.as_bytes())?.report(None)
}

fn event(cat: &str, name: &str, [ts, dur]: [u64; 2], args: Value) -> Value {
    json!({"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": args})
}

fn torch(events: &[Value]) -> Report {
    report(&json!({"traceEvents": events}).to_string()).unwrap()
}

/// Kernels one after another, each with its length in microseconds.
fn kernels(lengths: &[(&str, u64)]) -> Report {
    let kernel = |(&(name, length), at): (_, u64)| event("kernel", name, [at * 100_000, length], json!({}));
    torch(&Vec::from_iter(lengths.iter().zip(0..).map(kernel)))
}

fn rows(totals: &[Total]) -> Vec<(&str, u64, f64)> {
    totals.iter().map(|total| (&*total.name, total.times.count, total.times.total_ms)).collect()
}

/// Seeded damage: bytes changed, dropped, repeated or cut off.
pub(super) fn damage(text: &str, rng: &mut Rng) -> Vec<u8> {
    const PIECES: [&[u8]; 12] =
        [b"\"", b"\\", b"{", b"]", b",", b"-", b" ", b"\n", b"\xff", b"1e999", b"null", b"99999999999999999999999"];
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let end = bytes.len().min(at + rng.usize(..4));
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1 | 2 => drop(bytes.drain(at..end)),
            _ => drop(bytes.splice(at..end, PIECES[rng.usize(..PIECES.len())].iter().copied())),
        }
    }
    bytes
}

#[test]
fn the_timeline_equals_a_count_of_every_instant() {
    let mut rng = Rng::with_seed(1);
    let classes = [Class::Computation, Class::Communication, Class::Copy];
    for _ in 0..300 {
        let mut random = |_| {
            let start = rng.i128(0..40);
            (Span::new(start, start + rng.i128(0..10)).unwrap(), classes[rng.usize(..3)])
        };
        let spans: Vec<_> = (0..8).map(&mut random).collect();
        let winner = |at| spans.iter().filter(|(span, _)| (span.start..span.end).contains(&at)).map(|s| s.1).min();
        let counted =
            classes.map(|class| time::millis((0..50).filter(|&at| winner(at) == Some(class)).count() as i128));
        let line = Timeline::of(spans.clone());
        assert_eq!([line.computation_ms, line.exposed_comm_ms, line.exposed_memcpy_ms], counted);
        assert!((counted.iter().sum::<f64>() + line.idle_ms - line.total_ms).abs() < 1e-12);
    }
}

#[test]
fn work_is_classed_and_annotations_are_not_work() {
    let allreduce = json!({"Collective name": "allreduce", "dtype": "Half", "In msg nelems": 512, "Group size": 8});
    let report = torch(&[
        event("gpu_user_annotation", "step", [0, 90_000], json!({})),
        event("kernel", "gemm", [1000, 2000], json!({})),
        event("kernel", "ncclDevKernel", [2000, 3000], allreduce),
        event("kernel", "__amd_rocclr_copyBuffer.kd", [4000, 2000], json!({})),
        event("gpu_memcpy", "Memcpy HtoD", [8000, 1000], json!({})),
        event("gpu_memset", "Memset", [9000, 1000], json!({})),
    ]);
    assert_eq!(report.timeline.parts().map(|(_, ms)| ms), [9.0, 7.0, 3.0, 2.0, 2.0, 2.0]);
    assert_eq!(report.kernel_count, 3);
    assert_eq!((&*report.collectives[0].collective.name, report.collectives[0].bytes), ("allreduce", Some(1024)));
}

#[test]
fn kernels_go_to_their_innermost_operator_or_their_launch() {
    let mut elsewhere = event("cpu_op", "other thread", [24, 4], json!({}));
    elsewhere["tid"] = json!("worker");
    let report = torch(&[
        event("kernel", "by id", [500, 8000], json!({"External id": 2})),
        event("gpu_memset", "by id", [500, 1000], json!({"External id": 2})),
        event("kernel", "by launch", [500, 4000], json!({"External id": 77, "correlation": 5})),
        event("kernel", "in a graph", [500, 1000], json!({"correlation": 6})),
        event("kernel", "in a graph", [500, 1000], json!({"correlation": 6})),
        event("kernel", "launched too early", [500, 1000], json!({"correlation": 1})),
        event("cuda_runtime", "hipLaunchKernel", [25, 1], json!({"correlation": 5})),
        event("cuda_runtime", "hipGraphLaunch", [200, 1], json!({"correlation": 6})),
        event("cpu_op", "inner", [10, 10], json!({"External id": 2})),
        event("cpu_op", "outer", [10, 90], json!({"External id": 1})),
        elsewhere,
    ]);
    let expected =
        [("inner", 1, 9.0), ("outer", 1, 4.0), ("hipGraphLaunch", 1, 2.0), ("(no operator recorded)", 1, 1.0)];
    assert_eq!(rows(&report.operators), expected);
    assert_eq!(report.vendor, Some(Vendor::Amd));
}

const JAX: &str = r#"{"traceEvents":[
{"ph":"X","pid":1,"tid":7,"name":"fusion.kd","ts":1.5,"dur":1000,"args":{"hlo_op":"fusion.1"}},
{"ph":"X","pid":1,"tid":7,"name":"MemcpyH2D","ts":2001.5,"dur":500},
{"ph":"X","pid":1,"tid":8,"name":"fusion.1","ts":1.5,"dur":1000},
{"ph":"X","pid":2,"tid":7,"name":"fusion.kd","ts":0,"dur":3000},
{"ph":"M","pid":1,"name":"process_name","args":{"name":"host /device:GPU:0"}},
{"ph":"M","pid":2,"name":"process_name","args":{"name":"host /device:GPU:1"}},
{"ph":"M","pid":1,"tid":7,"name":"thread_name","args":{"name":"Stream #7(Kernel)"}},
{"ph":"M","pid":2,"tid":7,"name":"thread_name","args":{"name":"Stream #7(Kernel)"}},
{"ph":"M","pid":1,"tid":8,"name":"thread_name","args":{"name":"XLA Ops"}},{}]}"#;

#[test]
fn jax_counts_the_streams_of_one_gpu() {
    let trace = Trace::read(JAX.as_bytes()).unwrap();
    let first = trace.report(None).unwrap();
    assert_eq!((rows(&first.kernels), first.timeline.exposed_memcpy_ms), (vec![("fusion.kd", 1, 1.0)], 0.5));
    assert_eq!(first.operators[0].name, "fusion.1");
    assert_eq!(trace.report(Some(1)).unwrap().timeline.busy_ms, 3.0);
    assert_eq!(trace.report(Some(2)).unwrap_err().help.unwrap(), "its devices are [0, 1]");
}

const ROCPROF: &str = r#"{"rocprofiler-sdk-tool":[{"buffer_records":{"hip_api":[{"a":"]"}],
"kernel_dispatch":[{"start_timestamp":18446744073709551001,"end_timestamp":18446744073709551004,
"dispatch_info":{"kernel_id":1,"agent_id":{"handle":70}}}],
"memory_copy":[{"start_timestamp":18446744073709551000,"end_timestamp":18446744073709551002}]},
"kernel_symbols":[{"kernel_id":1,"kernel_name":"_Z1k.kd","formatted_kernel_name":"k<\"a\">()"}],
"agents":[{"id":{"handle":70},"gpu_index":3}]}]}"#;

const CSV: &str = "\"Kind\",\"Agent_Id\",\"Kernel_Name\",\"Start_Timestamp\",\"End_Timestamp\"
\"KERNEL_DISPATCH\",\"Agent 4\",\"k(int, int)\",9007199254740993,9007199254740996\n";

#[test]
fn timestamps_keep_every_nanosecond() {
    let json = report(ROCPROF).unwrap();
    assert_eq!(rows(&json.kernels), [("k<\"a\">()", 1, 3e-6)]);
    assert_eq!((json.timeline.exposed_memcpy_ms, json.devices), (1e-6, vec![3]));
    assert_eq!(rows(&report(CSV).unwrap().kernels), [("k(int, int)", 1, 3e-6)]);
    let mut rng = Rng::with_seed(2);
    for nanos in (0..1000).map(|_| rng.u64(..)) {
        assert_eq!(time::from_micros(&format!("{}.{:03}", nanos / 1000, nanos % 1000)), Ok(nanos.into()));
    }
    assert_eq!(
        ["1.5e3", "-2", "\"7\"", "0.9996"].map(|t| time::from_micros(t).unwrap()),
        [1_500_000, -2000, 7000, 1000]
    );
}

#[test]
fn spreadsheet_timestamps_are_read_exactly_or_refused() {
    for cell in ["1234567", "1,234,567", "1.234.567", "1 234 567", "1234567.0", "1.234.567,00", "1,234567E+06"] {
        assert_eq!(time::from_cell("t", cell), Ok(1_234_567), "{cell}");
    }
    for cell in ["", "12.5", "-1", "1234.567", "18446744073709551616"] {
        assert!(time::from_cell("t", cell).unwrap_err().cause.contains("whole number"), "{cell}");
    }
    assert!(time::from_cell("t", "8,81933E+15").unwrap_err().cause.contains("spreadsheet"));
}

fn random_value(rng: &mut Rng, depth: u8) -> Value {
    let text =
        |rng: &mut Rng| (0..rng.u8(..6)).map(|_| rng.choice(['"', '\\', '}', '[', ',', 'é', '\n']).unwrap()).collect();
    match rng.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => json!(rng.i64(..)),
        1 => json!(rng.bool().then_some(true)),
        2 => Value::String(text(rng)),
        3 => (0..rng.u8(..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => Value::Object((0..rng.u8(..4)).map(|_| (text(rng), random_value(rng, depth - 1))).collect()),
    }
}

#[test]
fn the_stream_finds_the_same_values_as_serde_at_any_buffer_size() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..500 {
        let values: Vec<Value> = (0..rng.u8(..5)).map(|_| random_value(&mut rng, 3)).collect();
        let text = if rng.bool() { serde_json::to_string_pretty(&values) } else { serde_json::to_string(&values) };
        let text = text.unwrap();
        let mut stream = Stream::new(BufReader::with_capacity(rng.usize(1..9), text.as_bytes()));
        let mut found: Vec<Value> = Vec::new();
        stream.array(|stream| stream.value(|text| json::parse(text)).map(|value| found.push(value))).unwrap();
        assert_eq!((found, stream.end()), (values, Ok(())));
    }
}

#[test]
fn bad_files_are_named_for_what_they_are() {
    let kernel = |times: &str| format!("{{\"traceEvents\":[\n{{}},\n{{\"ph\":\"X\",\"cat\":\"kernel\",{times}}}]}}");
    let cases = [
        (kernel("\"ts\":1"), "has no `dur`", Some(3)),
        (kernel("\"ts\":1,\"dur\":-1"), "before it starts", Some(3)),
        (kernel("\"ts\":1e19,\"dur\":1"), "overflows", Some(3)),
        (kernel("\"ts\":1e400,\"dur\":1"), "not a time", Some(3)),
        (JAX[..200].to_owned(), "cut short", Some(4)),
        (format!("{JAX}\n{JAX}"), "more text follows", Some(11)),
        (format!("{{\"a\":{}", "[".repeat(1 << 16)), "nesting limit", Some(1)),
        ("{\"a\":1}".to_owned(), "not a trace", None),
        ("SQLite format 3\0".to_owned(), "rocpd database", None),
        (format!("{CSV}Total,,,1,2\n"), "neither a Kernel_Name", Some(3)),
    ];
    for (text, cause, line) in cases {
        let error = report(&text).unwrap_err();
        assert!(error.cause.contains(cause) && error.line == line, "{cause}: {error}");
    }
}

#[test]
fn a_record_past_the_size_limit_is_refused_before_its_end() {
    use std::io::Read;
    let endless = BufReader::new(b"[{\"name\":\"".chain(std::io::repeat(b'x')));
    assert!(Trace::read(endless).unwrap_err().cause.contains("size limit of 16 MiB"));
}

#[test]
fn damaged_traces_are_errors_or_consistent_reports() {
    let mut rng = Rng::with_seed(4);
    let ids = json!({"External id": 1, "correlation": 1, "Collective name": "a", "dtype": "Long", "In msg nelems": 9});
    let pytorch = json!(["cpu_op", "cuda_runtime", "kernel"].map(|cat| event(cat, "nccl", [5, 9], ids.clone())));
    for sample in [JAX, ROCPROF, CSV, &pytorch.to_string()] {
        for _ in 0..1500 {
            match Trace::read(&damage(sample, &mut rng)[..]).and_then(|trace| trace.report(None)) {
                Ok(report) => assert!((0.0..=report.timeline.total_ms).contains(&report.timeline.busy_ms)),
                Err(error) => assert!(error.help.is_some(), "{error}"),
            }
        }
    }
}

#[test]
fn a_diff_fails_on_a_slower_call_or_a_slower_whole() {
    let old = kernels(&[("a", 1000), ("b", 9000), ("tiny", 10)]);
    let regressed = |new: &[(&str, u64)]| compare(&old, &kernels(new), None, LIMITS).unwrap().regressed;
    assert!(!regressed(&[("a", 1050), ("b", 9450), ("tiny", 10)]), "exactly the threshold");
    assert!(regressed(&[("a", 1051), ("b", 5000), ("tiny", 10)]), "hidden by another's gain");
    assert!(!regressed(&[("a", 1000), ("b", 9000), ("tiny", 30)]), "under the least share");
    assert!(regressed(&[("a", 1000), ("c", 9900)]), "replaced by a slower kernel");
    assert!(!regressed(&[("a", 1000), ("c", 8000)]), "replaced by a faster kernel");
    assert!(regressed(&[("a", 1000), ("a", 1000), ("b", 9000)]), "called more often");
    let diff = compare(&old, &kernels(&[("a", 2000), ("b", 100), ("c", 5)]), None, LIMITS).unwrap();
    let changes: Vec<_> = diff.rows.iter().map(|row| (&*row.name, row.change)).collect();
    assert_eq!(
        changes,
        [("a", Change::Slower), ("c", Change::Added), ("tiny", Change::Removed), ("b", Change::Faster)]
    );
    assert!(compare(&old, &old, Some(By::Operator), LIMITS).unwrap_err().cause.contains("old trace has no operators"));
}

#[test]
fn vendors_are_compared_by_operator() {
    let on = |runtime: &str, library: &str, length| {
        torch(&[
            event("cpu_op", &format!("aten::{library}_convolution"), [0, 9], json!({})),
            event("cuda_runtime", &format!("{runtime}LaunchKernel"), [1, 1], json!({"correlation": 1})),
            event("kernel", library, [20, length], json!({"correlation": 1})),
        ])
    };
    let diff = compare(&on("cuda", "cudnn", 1000), &on("hip", "miopen", 500), None, LIMITS).unwrap();
    assert_eq!((diff.by, diff.rows.len()), (By::Operator, 1));
    assert_eq!((&*diff.rows[0].name, diff.rows[0].percent), ("aten::convolution", Some(-50.0)));
}
