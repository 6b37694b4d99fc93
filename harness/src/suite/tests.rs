use super::*;

const FLAGS: &str = "-n 2 -c 8 -H 9 -W 9 -k 4 -F 1";

#[test]
fn every_form_of_a_line_is_the_same_layer() {
    let forms = [
        format!("./bin/MIOpenDriver conv {FLAGS}"),
        format!("MIOpen(HIP): Command [LogCmdConvolution] MIOpenDriver.exe conv {FLAGS} -t 1"),
        format!("MIOpenDriver: conv {FLAGS} # a comment"),
        format!("A=1 B='x y' \"$ROCM/bin/MIOpenDriver\" conv \\\n   {FLAGS} > log 2>&1"),
        format!("$DRIVER conv {FLAGS} '-$' 0 -# 1;"),
        format!("conv {FLAGS}"),
        FLAGS.to_owned(),
        "8-9-9-3x3-4-7-7-2-0x0-1x1-1x1-0-NCHW-FP32-F=Solver:1,0,Algo".to_owned(),
    ];
    let text =
        format!("#!/bin/sh\n\n# MIOpenDriver conv -n 7\nexport A=1\nDRIVER=bin/MIOpenDriver\n{}", forms.join("\n"));
    let (suite, findings) = parse("s", &text);
    assert_eq!(suite.layers.iter().map(|layer| (layer.count, layer.line)).collect::<Vec<_>>(), [(8, 6)]);
    assert!(findings.iter().all(|finding| finding.severity == Severity::Warning), "{findings:?}");
    assert_eq!(findings.iter().map(|finding| finding.line.unwrap()).collect::<Vec<_>>(), [4, 5, 9, 9, 13]);
}

#[test]
fn damaged_lines_are_named_and_the_rest_is_kept() {
    let text = format!(
        "MIOpenDriver conv\n64 -c 64 -F 4\nMIOpenDriver pool -n 1\nMIOpenDriver conv -n 1\nconv {FLAGS} && conv {FLAGS}\nconv '"
    );
    let (suite, findings) = parse("s", &text);
    assert_eq!(suite.layers.len(), 3);
    let errors: Vec<_> = findings.iter().map(|finding| (finding.severity, finding.line.unwrap())).collect();
    assert_eq!(errors, [1, 2, 3, 5, 6].map(|line| (Severity::Error, line)));
}

#[test]
fn the_name_gives_model_and_precision_and_is_checked_against_the_lines() {
    let (suite, _) = parse("Resnet50_v1.5_FP16_BS32", "conv -n 128 -O NHWC");
    assert_eq!(suite.model(), "Resnet50_v1.5");
    assert!(suite.has_precision(Precision::Fp16) && !suite.has_precision(Precision::Fp32));
    let messages: Vec<String> = lint(&suite).into_iter().map(|finding| finding.message).collect();
    assert!(messages[0].starts_with("the file is named BS32 but holds batch 128"));
    assert!(messages[1].starts_with("the file is named FP16 but holds FP32"));
    assert!(messages[2].contains("different layouts"));
    assert_eq!(lint(&parse("Net_FP32_BS2", "conv -n 2").0), []);
}
