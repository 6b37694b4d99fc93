use super::conv::{Bench, verdict};
use super::geometry::{Geometry, Pass};
use super::solver::{Solver, Tile};
use super::*;
use crate::problem::Direction;

fn invocation(command: &str) -> Invocation {
    Invocation::parse(&command.split_whitespace().collect::<Vec<_>>()).unwrap()
}

fn random_convolution(random: &mut fastrand::Rng) -> String {
    let (groups, mode) = (random.u32(1..=3), ["conv", "trans"][random.usize(..2)]);
    let (ins, outs, batch) = (groups * random.u32(1..=3), groups * random.u32(1..=3), random.u32(1..=2));
    let mut command = format!("conv -n {batch} -c {ins} -k {outs} -g {groups} -m {mode} -_ {}", random.u32(2..=3));
    // One in four is pointwise, which has a path of its own.
    let most = if random.u32(..4) == 0 { 1 } else { 3 };
    for axis in ["d", "h", "w"] {
        let sizes = [("in", 1, 6), ("fil", 1, most), ("conv_stride", 1, most), ("dilation", 1, 2)];
        for (flag, least, most) in sizes.into_iter().chain([("pad", 0, most - 1), ("trans_output_pad", 0, most / 2)]) {
            command += &format!(" --{flag}_{axis} {}", random.u32(least..=most));
        }
    }
    command
}

#[test]
fn both_solvers_match_the_definition_on_random_shapes() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let command = random_convolution(&mut random);
        let shape = invocation(&command).shape;
        let conv = shape.as_conv().unwrap();
        let geometry = Geometry::of(conv);
        for (direction, solver) in Direction::ALL.into_iter().flat_map(|d| Solver::ALL.map(|solver| (d, solver))) {
            let mut bench = Bench::new(&geometry, Pass::of(conv, direction));
            let tile = Tile::parse(&random.u32(1..40).to_string()).unwrap();
            // Twice, since a call must not build on what the last one left.
            (0..2).for_each(|_| bench.run(solver, tile));
            assert!(bench.error(conv, direction) < 1e-5, "{command}: {direction:?} {solver:?} {tile:?}");
        }
    }
}

#[test]
fn the_reference_gives_results_worked_out_on_paper() {
    let row = |flags: &str, direction, tensors| {
        let shape = invocation(&format!("conv -n 1 -c 1 -k 1 -H 1 -y 1 -W 3 -x 2 {flags}")).shape;
        reference::convolution(shape.as_conv().unwrap(), direction, tensors)
    };
    let (x, w): (&[f32], &[f32]) = (&[1.0, 2.0, 3.0], &[10.0, 1.0]);
    assert_eq!(row("", Direction::Forward, [x, w, &[0.0; 2]]), [12.0, 23.0]);
    assert_eq!(row("-q 1 -v 2", Direction::Forward, [x, w, &[0.0; 2]]), [1.0, 23.0]);
    assert_eq!(row("", Direction::BackwardData, [x, w, &[1.0, 2.0]]), [10.0, 21.0, 2.0]);
    assert_eq!(row("", Direction::BackwardWeights, [x, w, &[1.0, 2.0]]), [5.0, 8.0]);
    assert_eq!(row("-m trans -v 2", Direction::Forward, [x, w, &[0.0; 6]]), [10.0, 1.0, 20.0, 2.0, 30.0, 3.0]);
}

#[test]
fn a_wrong_result_fails_verification() {
    let shape = invocation("conv -n 1 -c 2 -k 2 -H 5 -W 5").shape;
    let conv = shape.as_conv().unwrap();
    let geometry = Geometry::of(conv);
    let never_run = Bench::new(&geometry, Pass::Map).error(conv, Direction::Forward);
    assert!(verdict(Direction::Forward, never_run).starts_with("Forward Convolution FAILED: "));
    assert!(verdict(Direction::Forward, reference::error(&[f32::NAN], &[1.0])).contains("FAILED"));
}

#[test]
fn find_rows_read_back_and_damage_is_skipped() {
    let shape = invocation("conv -n 1").shape;
    let geometry = Geometry::of(shape.as_conv().unwrap());
    let ranking = vec![(Solver::Direct, 0.25), (Solver::Gemm, 1.5)];
    let row = find::find_row(&ranking, &Bench::new(&geometry, Pass::Map), Tile::DEFAULT);
    assert_eq!(find::ranking_in(&row), ranking);
    assert_eq!(find::ranking_in("CpuDirect:-1,0,A;Other:1,0,A;CpuIm2colGemm:9,0,A")[0], (Solver::Gemm, 9.0));
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let mut bytes = row.clone().into_bytes();
        bytes[random.usize(..row.len())] = random.u8(..);
        assert!((1..=2).contains(&find::ranking_in(&String::from_utf8_lossy(&bytes)).len()));
    }
}

#[test]
fn the_target_is_a_plain_slug() {
    assert_eq!(
        host::model("model\t: 85\nmodel name\t: Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz\n"),
        "intel-xeon-gold-6148"
    );
    assert!(host::model("CPU part\t: 0xd0c\n").ends_with("-0xd0c"));
    assert!(target().starts_with("cpu-") && target().bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'));
}

#[test]
fn suites_are_too_heavy_by_arithmetic_or_by_memory() {
    let reason = |text: &str| too_heavy(&crate::suite::parse("suite", text).0);
    let layer = |batch: u32| format!("conv -n {batch} -c 64 -H 56 -W 56 -k 64 -p 1 -q 1\n");
    assert_eq!(reason(&layer(1).repeat(100)), None);
    assert!(reason(&layer(128)).unwrap().contains("88.79 GFLOP"));
    assert!(reason("bnorm -n 256 -c 64 -H 112 -W 112").unwrap().contains("2.47 GB"));
}
