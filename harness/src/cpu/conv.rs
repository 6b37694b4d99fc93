//! The `conv` commands: choose a solver for each direction, time it, and print MIOpenDriver's lines.

use super::find::Finder;
use super::geometry::{Geometry, Pass, Span, Tensors};
use super::solver::{Solver, Tile};
use super::{Failure, Options, host, reference, say};
use crate::problem::{Axis, Conv, Direction, Invocation};

/// One direction of a convolution, with its buffers.
pub struct Bench<'a> {
    pub geometry: &'a Geometry,
    pub pass: Pass,
    tensors: Tensors,
    workspace: Vec<f32>,
}

impl<'a> Bench<'a> {
    pub fn new(geometry: &'a Geometry, pass: Pass) -> Self {
        let tensors = std::array::from_fn(|index| host::filled(geometry.lengths()[index], index as u64));
        Self { geometry, pass, tensors, workspace: Vec::new() }
    }

    pub fn run(&mut self, solver: Solver, tile: Tile) {
        solver.run(self.geometry, self.pass, tile, &mut self.tensors, &mut self.workspace);
    }

    /// How far the computed tensor is from the definition.
    pub fn error(&self, conv: &Conv, direction: Direction) -> f64 {
        let [map, image, filter] = self.tensors.each_ref().map(Vec::as_slice);
        let tensors = if conv.transposed { [map, filter, image] } else { [image, filter, map] };
        reference::error(&self.tensors[self.pass as usize], &reference::convolution(conv, direction, tensors))
    }
}

pub fn run(conv: &Conv, invocation: &Invocation, options: &Options) -> Result<(), Failure> {
    let geometry = Geometry::of(conv);
    let tensors = super::tensor_bytes(&invocation.shape) * if options.verify { 3.0 } else { 1.0 };
    let spans = geometry.taps() as f64 * (2 * (geometry.map_rows() + 2) * size_of::<Span>()) as f64;
    host::check_memory(tensors + spans + Solver::Gemm.workspace_bytes(&geometry, Tile::LARGEST))?;
    let finder = Finder::new(invocation)?;
    for problem in invocation.problems() {
        let mut bench = Bench::new(&geometry, Pass::of(conv, problem.direction));
        let (solver, tile) = finder.choose(&problem, &mut bench)?;
        let timing = host::time(options.iterations, || bench.run(solver, tile));
        if options.time {
            let name = title(problem.direction);
            if options.wall {
                say(format_args!("Wall-clock Time {name} Conv. Elapsed: {:.6} ms", timing.mean.wall));
            }
            let (algorithm, id) = (solver as usize, solver.id());
            say(format_args!("MIOpen {name} Conv. Algorithm: {algorithm}, Solution: {id}/{}", solver.name()));
            say(format_args!("GPU Kernel Time {name} Conv. Elapsed: {:.6} ms (average)", timing.mean.cpu));
            print_stats(conv, problem.direction, &bench, problem.shape.flops(), timing.mean.cpu);
        }
        if options.verify {
            say(verdict(problem.direction, bench.error(conv, problem.direction)));
        }
    }
    Ok(())
}

pub fn title(direction: Direction) -> &'static str {
    ["Forward", "Backward Data", "Backward Weights"][direction as usize]
}

pub fn verdict(direction: Direction, error: f64) -> String {
    let subjects = ["Forward Convolution", "Backward Convolution Data", "Backward Convolution Weights"];
    let (subject, most) = (subjects[direction as usize], reference::TOLERANCE);
    if error < most {
        format!("{subject} Verifies OK on CPU reference ({error:.5e} < {most})")
    } else {
        format!("{subject} FAILED: {error:.5e} > {most}")
    }
}

fn print_stats(conv: &Conv, direction: Direction, bench: &Bench, flops: f64, ms: f64) {
    let join = |by, size: fn(&Axis) -> u32| conv.axes.iter().map(|a| size(a).to_string()).collect::<Vec<_>>().join(by);
    let bytes = bench.geometry.lengths().map(|length| length * size_of::<f32>());
    let (moved, written) = (bytes.iter().sum::<usize>(), bytes[bench.pass as usize]);
    let sizes = if conv.axes.len() == 3 { "do, ho, wo, z, y, x" } else { "ho, wo, y, x" };
    say(format_args!("stats: name, n, c, {sizes}, k, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs"));
    let name = ["fwd", "bwdd", "bwdw"][direction as usize];
    let name = format!("{name}-conv{}u{}", join("x", |axis| axis.filter), conv.axes[0].stride);
    let sizes = format!("{}, {}", join(", ", |axis| axis.output), join(", ", |axis| axis.filter));
    let rates = format!("{:.0}, {:.0}", flops / ms / 1e6, moved as f64 / ms / 1e6);
    let Conv { batch, in_channels, out_channels, .. } = conv;
    let counts = format!("{flops:.0}, {}, {written}", moved - written);
    say(format_args!("stats: {name}, {batch}, {in_channels}, {sizes}, {out_channels}, {counts}, {rates}, {ms:.6}"));
}
