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
    for miscased in ["./MIOPENDRIVER CONV -N 1", "Conv -n 1"] {
        assert!(read_line(miscased).unwrap_err().to_string().contains("letter case"));
    }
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

#[test]
fn whatever_survives_damage_prints_as_itself_and_the_rest_is_named() {
    let valid = "A=1 ./MIOpenDriver convfp16 -n 2 -c 8 -k 4 -g 2 -_ 3 -! 5 -u 2 -z same \\\n -I NDHWC -U fp8 -F 6 # note\n\
                 conv -m trans -Y 1 -l 2 -Z 1 -L 4 -M 1 -F 1\nbnormfp16fp32 -D 2 -F 0 -b 1 -f 3 -x 0.5\n\
                 4-7-7-3x3-8-9-9-2-0x0-1x1-1x1-0-NHWC-NCHW-NCHW-BF16-W_g2_ciFP8=Solver:1,0,Algo";
    assert_eq!(parse("s", valid).0.layers.len(), 5);
    for damaged in crate::damage::variants(valid) {
        let (suite, findings) = parse("s_FP16_BS2", &damaged);
        for Layer { problem, .. } in &suite.layers {
            assert_eq!(problem.to_string().parse().as_ref(), Ok(problem), "{damaged}");
            assert!(
                problem.shape.flops().is_finite()
                    && problem.key().is_none_or(|key| crate::problem::perf_key_of_find_key(&key).is_some())
            );
        }
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
        assert!(
            errors.chain(&lint(&suite)).all(|finding| finding.line.is_some() && finding.help.is_some()),
            "{damaged}"
        );
    }
}

#[test]
fn partitions_cover_each_suite_once_and_take_about_equal_time() {
    let suites: Vec<Suite> = crate::builtin::SUITES.iter().map(|(name, text)| parse(name, text).0).collect();
    let all: Vec<&Suite> = suites.iter().collect();
    let shares: Vec<Vec<&Suite>> = (1..=4).map(|index| Partition { index, count: 4 }.share(&all)).collect();
    let mut names: Vec<&str> = shares.iter().flatten().map(|suite| suite.name.as_str()).collect();
    names.sort_unstable();
    assert!(names.into_iter().eq(suites.iter().map(|suite| suite.name.as_str())));
    let shapes = |share: &Vec<&Suite>| {
        share
            .iter()
            .flat_map(|suite| &suite.layers)
            .map(|layer| &layer.problem.shape)
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    let sizes: Vec<usize> = shares.iter().map(shapes).collect();
    assert!(sizes.iter().max().unwrap() * 2 < sizes.iter().min().unwrap() * 3, "{sizes:?}");
}
