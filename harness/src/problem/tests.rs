use super::*;

fn parse(command: &str) -> Result<Invocation> {
    Invocation::parse(&command.split_whitespace().collect::<Vec<_>>())
}

fn key(command: &str) -> String {
    command.parse::<Problem>().unwrap().key().unwrap()
}

#[test]
fn keys_follow_direction_mode_layout_and_type() {
    let cases = [
        ("conv -F 1", "3-32-32-3x3-32-30-30-100-0x0-1x1-1x1-0-NCHW-FP32-F"),
        ("convfp16 -n 2 -c 8 -H 9 -W 7 -k 4 -u 2 -g 2 -F 4", "4-4-5-3x3-8-9-7-2-0x0-2x1-1x1-0-NCHW-FP16-W_g2"),
        ("conv -n 1 -c 2 -H 5 -W 5 -k 4 -u 2 -v 2 -m trans -Y 1 -F 1", "2-5-5-3x3-4-12-11-1-0x0-2x2-1x1-0-NCHW-FP32-B"),
        ("conv -n 1 -c 2 -H 5 -W 5 -k 4 -m trans -F 2", "4-7-7-3x3-2-5-5-1-0x0-1x1-1x1-0-NCHW-FP32-F"),
        ("conv -n 1 -c 2 -H 5 -W 5 -k 4 -m trans -F 4", "2-5-5-3x3-4-7-7-1-0x0-1x1-1x1-0-NCHW-FP32-W"),
        ("conv -n 1 -H 8 -W 7 -u 2 -v 2 -z same -F 1", "3-8-7-3x3-32-3-4-1-0x1-2x2-1x1-0-NCHW-FP32-F"),
        ("convbfp16 -n 1 -_ 3 -! 4 -H 5 -W 6 -F 2", "32-2-3-4-3x3x3-3-4-5-6-1-0x0x0-1x1x1-1x1x1-0-NCDHW-BF16-B"),
        ("conv -n 1 -O NHWC -F 2", "32-30-30-3x3-3-32-32-1-0x0-1x1-1x1-0-NHWC-NCHW-NCHW-FP32-B"),
        ("conv -n 1 -y 1 -x 1 -f NHWC -F 1", "3-32-32-1x1-32-32-32-1-0x0-1x1-1x1-0-NCHW-NHWC-NCHW-FP32-F"),
        ("conv -n 1 -y 1 -x 1 -I NHWC -O NHWC -F 1", "3-32-32-1x1-32-32-32-1-0x0-1x1-1x1-0-NHWC-NHWC-NHWC-FP32-F"),
        ("convfp16 -n 1 -U fp8 -R bf8 -F 2", "32-30-30-3x3-3-32-32-1-0x0-1x1-1x1-0-NCHW-FP16-B_cwBF8_coFP8"),
    ];
    for (command, expected) in cases {
        assert_eq!(key(command), expected, "{command}");
        let problem: Problem = command.parse().unwrap();
        assert_eq!(problem.to_string().parse::<Problem>().unwrap(), problem);
    }
}

#[test]
fn a_key_gives_back_its_problem_and_its_perf_key() {
    let command = "convbfp16 -n 4 -c 32 -H 11 -W 18 -k 16 -p 1 -u 2 -g 16 -I NHWC -f NHWC -O NHWC -F 2";
    assert_eq!(Problem::from_key(&key(command)).unwrap(), command.parse().unwrap());
    assert_eq!(
        perf_key_of_find_key(&key(command)).unwrap(),
        "2x16x6x16x1x3x3x1x32x4x1x0x0x2x1x0x1x1x0x0x16xNHWCxBF16xB"
    );
    assert!(Problem::from_key("3-32-32-3x3-32-31-30-100-0x0-1x1-1x1-0-NCHW-FP32-F").is_err());
    assert_eq!(perf_key_of_find_key("3-32-32-3x3"), None);
}

#[test]
fn run_flags_and_depth_junk_are_no_part_of_a_problem() {
    let plain = parse("conv -n 2").unwrap();
    let noisy = parse("conv -n 9 --batchsize 2 -t 1 -V 0 -i 3 --conv_stride_d 0 --in_layout nchw").unwrap();
    assert_eq!((&plain.shape, &plain.directions[..]), (&noisy.shape, &Direction::ALL[..]));
    assert_eq!((noisy.flag("iter"), plain.flag("iter")), ("3", "10"));
}

#[test]
fn batch_norm_flags_have_their_own_meanings() {
    let problem: Problem = "bnormfp16fp32 -n 8 -c 4 -D 2 -m 1 -F 0 -b 1 -s 1 -L NDHWC".parse().unwrap();
    assert_eq!((problem.direction, problem.key()), (Direction::BackwardData, None));
    assert_eq!(problem.label(), "bnorm-8-4-2-32-32-FP16-Bwd-NDHWC");
    assert_eq!(problem.to_string().parse::<Problem>().unwrap(), problem);
}

#[test]
fn what_the_driver_would_misread_is_refused() {
    let cases = [
        ("conv -in_layout NHWC", "silently read it as -i (--iter)"),
        ("conv -F 1.", "-F (--forw) is `1.`"),
        ("conv -F 8", "-F (--forw) is `8`"),
        ("conv -n", "-n has no value"),
        ("conv -n -c 3", "-n has no value"),
        ("conv --batchsize=3 -c", "does not understand"),
        ("conv -c 3 -g 2", "3 channels do not split into 2 groups"),
        ("conv -u 0", "-u (--conv_stride_h) is `0`"),
        ("conv -n 99999999999", "is `99999999999`"),
        ("conv -n 2000000000 -c 2000000000", "over 2^44 elements"),
        ("conv -n 1 -c 1 -H 2000000000 -W 1 -u 2000000000 -m trans", "overflows"),
        ("conv -I NDHWC", "not a 2D layout"),
        ("convint8 -F 2", "no backward"),
        ("bnorm -G 1", "not a flag of this operation"),
        ("pool -n 1", "not an operation that miogate times"),
    ];
    for (command, expected) in cases {
        let error = parse(command).unwrap_err();
        assert!(error.cause.contains(expected) && error.help.is_some(), "{command}: {error}");
    }
}
