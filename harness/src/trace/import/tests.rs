use std::io::BufReader;

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::trace::tests::damage;

const SIZES: &str = "-n 2 -c 8 -H 9 -W 9 -k 4 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1";

fn import(text: &str) -> Workload {
    let mut workload = Workload::default();
    workload.read("file", BufReader::with_capacity(2, text.as_bytes())).unwrap();
    workload
}

#[track_caller]
fn assert_problems(workload: &Workload, expected: &[(&str, u64)]) {
    let expected = expected.iter().map(|&(command, count)| Use { command: command.parse().unwrap(), count });
    assert_eq!(workload.problems, Vec::from_iter(expected));
}

fn unused(workload: &Workload) -> Vec<String> {
    workload.unused.list.iter().map(|r| format!("{}: {} x{}", r.line.unwrap_or(0), r.message, r.count)).collect()
}

fn logged(function: &str, command: &str) -> String {
    format!("MIOpen(HIP): Command [LogCmd{function}] ./bin/MIOpenDriver {command}\n")
}

fn noisy_log() -> String {
    let call = |function, direction| logged(function, &format!("conv {SIZES} -m conv -g 1 -F {direction} -t 1"));
    [
        format!("MIOpenDriver conv {SIZES}\n"),
        call("FindConvolution", 1),
        call("FindConvolution", 4),
        format!("[rank0] 10%|#  |\r 20%|## |{}", call("Convolution", 1)),
        call("Convolution", 1).replace('\n', "\u{1b}[0m\r\n").replace("./bin/MIOpenDriver", "MIOpenDriver.exe"),
        call("Convolution", 2).replace('\n', "") + &call("Convolution", 1).replace('\n', " loss 0.3\n"),
        "MIOpen(HIP): MIOpenDriver Info2 [GPUMem] hipMalloc 2048 at 0x7f00 Ok\n".to_owned(),
        logged("Activation", "activ -n 2 -c 4 -H 32 -W 32 -m 3 --forw 1"),
        format!("miopenConvolutionForward: ./bin/MIOpenDriver conv {SIZES} -m conv -g 1 -t 1\n"),
        call("Convolution", 2)[..90].to_owned(),
    ]
    .concat()
}

#[test]
fn only_whole_calls_count_and_the_rest_is_named() {
    let workload = import(&noisy_log());
    assert_problems(&workload, &[(&format!("conv {SIZES} -F 1"), 4), (&format!("conv {SIZES} -F 2"), 1)]);
    let expected = [
        "1: a command without MIOpen's log prefix is not a call x1",
        "8: `activ` is not an operation that miogate times x1",
        "10: the command is cut short x1",
        "2: a search for a solver (LogCmdFind) is not a use of the layer x1",
        "3: a problem that was searched for (LogCmdFind) but never run is not a layer x1",
    ];
    assert_eq!(unused(&workload), expected);
}

#[test]
fn logged_flags_become_the_drivers() {
    let cases = [
        ("--forw 1 -b 0 -s 1", "--forw 1 -r 1"),
        ("--forw 1 -b 0 -r 1", "--forw 1 -s 1"),
        ("--forw 0 -b 1 -r 1", "-b 1 -s 1"),
        ("--forw 2 -b 0 -r 1", "--forw 2 -r 1"),
        ("--forw 2 -b 0 -s 1", "--forw 2 -r 1"),
        ("-I 0 --forw 1 -b 0 -r 1", "--forw 1 -r 1"),
    ];
    for (in_log, meant) in cases {
        let workload = import(&logged("BNorm", &format!("bnorm -n 2 -m 1 {in_log} --layout NCHW")));
        assert_problems(&workload, &[(&format!("bnorm -n 2 -m 1 {meant}"), 1)]);
    }
    let transposed = import(&logged("Convolution", &format!("conv {SIZES} -m trans -g 2 -F 1 -t 1")));
    assert_problems(&transposed, &[(&format!("conv {SIZES} -k 8 -m trans -g 2 -F 1"), 1)]);
    assert!(transposed.notes.list[0].message.contains("output padding"));
}

#[test]
fn a_plain_list_of_commands_is_taken_as_it_is() {
    let workload = import("# MIOpenDriver conv -n 9\n/opt/miopen/bin/MIOpenDriver bnorm -n 2 -s 1\n");
    assert_problems(&workload, &[("bnorm -n 2 -s 1", 1)]);
}

fn operator(name: &str, kind: &str, dims: Value, strides: Value, values: &[&str]) -> Value {
    let args =
        json!({"Input Dims": dims, "Input Strides": strides, "Input type": [kind, "float"], "Concrete Inputs": values});
    json!({"ph": "X", "cat": "cpu_op", "name": format!("aten::{name}"), "args": args})
}

fn operators() -> String {
    let plain = ["", "", "", "[2]", "[1]", "[1]", "False", "[0]", "1"];
    let backward = ["", "", "", "[4]", "[2, 1]", "[0, 1]", "[1, 1]", "True", "[1, 0]", "2", "[False, True, True]"];
    let pointwise = || json!([[2, 8, 5, 5], [4, 8, 1, 1]]);
    json!([
        operator("convolution", "float", json!([[2, 8, 31], [4, 8, 5]]), json!([]), &plain),
        operator("_convolution", "float", json!([[2, 8, 31], [4, 8, 5]]), json!([]), &plain),
        operator("convolution", "c10::Half", pointwise(), json!([[200, 25, 5, 1], [8, 1, 1, 1]]), &plain),
        operator("convolution", "c10::Half", pointwise(), json!([[200, 1, 40, 8], [8, 1, 1, 1]]), &plain),
        operator("convolution_backward", "float", json!([[], [2, 8, 7, 5], [8, 6, 3, 3]]), json!([]), &backward),
        operator("miopen_batch_norm", "c10::Half", json!([[2, 8], [8], [8], [8]]), json!([]), &["False"; 6]),
        operator("convolution", "double", pointwise(), json!([]), &plain),
        operator("convolution", "float", pointwise(), json!([]), &[]),
        {"ph": "X", "cat": "cpu_op", "name": "aten::convolution_backward"},
        {"ph": "X", "cat": "cpu_op", "name": "aten::native_batch_norm"},
    ])
    .to_string()
}

#[test]
fn operators_become_commands_and_nothing_is_guessed() {
    let workload = import(&operators());
    let pointwise = "convfp16 -n 2 -c 8 -H 5 -W 5 -k 4 -y 1 -x 1 -p 1 -q 1 -u 2 -v 2 -F 1";
    let expected = [
        ("conv -n 2 -c 8 -H 1 -W 31 -k 4 -y 1 -x 5 -q 1 -v 2 -F 1", 1),
        (pointwise, 1),
        (&format!("{pointwise} -I NHWC -f NHWC -O NHWC"), 1),
        ("conv -n 2 -c 8 -H 7 -W 5 -k 12 -g 2 -q 1 -u 2 -m trans -Y 1 -F 4", 1),
        ("bnormfp16 -n 2 -c 8 -H 1 -W 1 -m 0 --forw 2 -r 1", 1),
    ];
    assert_problems(&workload, &expected);
    let expected = [
        "0: aten::convolution: the driver has no data type for `double` x1",
        "0: aten::convolution: no argument values were recorded x1",
        "0: aten::convolution_backward: no shapes were recorded x1",
        "0: aten::native_batch_norm: this batch norm did not run in MIOpen x1",
    ];
    assert_eq!(unused(&workload), expected);
}

#[test]
fn steps_divide_counts_and_lose_no_problem() {
    let mut workload = import(&noisy_log().repeat(3));
    assert_eq!((workload.common_factor(), workload.per_step(12)), (3, 1));
    assert_eq!(Vec::from_iter(workload.problems.iter().map(|used| used.count)), [1, 1]);
    assert!(workload.suite(&[], 100).unwrap_err().help.unwrap().contains("--steps"));
}

#[test]
fn whatever_is_imported_from_damaged_input_reads_back_as_a_suite() {
    let mut rng = Rng::with_seed(5);
    for sample in [noisy_log(), operators()] {
        for _ in 0..500 {
            let mut workload = Workload::default();
            if workload.read("file", &damage(&sample, &mut rng)[..]).is_err() {
                continue;
            }
            let text = workload.suite(&["a\nMIOpenDriver conv -n 1".to_owned()], u64::MAX).unwrap();
            let (suite, _) = crate::suite::parse("suite", &text);
            let read = suite.layers.into_iter().map(|layer| Use { command: layer.problem, count: layer.count.into() });
            assert_eq!(Vec::from_iter(read), workload.problems);
        }
    }
}
