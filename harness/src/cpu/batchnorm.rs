//! The `bnorm` commands.

use std::ops::Range;

use super::{Failure, Options, host, reference, say};
use crate::problem::{BatchNorm, BatchNormPass};

pub const EPSILON: f32 = 1e-3;

/// The input as samples of `sets` runs of `points` values. Each set has its own mean and variance.
pub struct Extent {
    batch: usize,
    sets: usize,
    points: usize,
}

impl Extent {
    pub fn of(norm: &BatchNorm) -> Self {
        let (batch, channels) = (norm.batch as usize, norm.channels as usize);
        let plane = norm.sizes.iter().map(|&size| size as usize).product();
        let (sets, points) = if norm.spatial { (channels, plane) } else { (channels * plane, 1) };
        Self { batch, sets, points }
    }

    pub fn len(&self) -> usize {
        self.batch * self.sets * self.points
    }

    fn runs(&self, set: usize) -> impl Iterator<Item = Range<usize>> {
        (0..self.batch).map(move |sample| (sample * self.sets + set) * self.points).map(|at| at..at + self.points)
    }

    fn sum(&self, set: usize, term: impl Fn(usize) -> f32) -> f32 {
        self.runs(set).map(|run| run.map(|at| f64::from(term(at))).sum::<f64>()).sum::<f64>() as f32
    }
}

pub struct Data {
    pub input: Vec<f32>,
    /// Of the output. Only the backward pass has one.
    pub gradient: Vec<f32>,
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    /// The mean and variance that inference is given.
    pub estimates: Vec<(f32, f32)>,
}

pub fn run(norm: &BatchNorm, options: &Options) -> Result<(), Failure> {
    let (extent, backward) = (Extent::of(norm), norm.pass == BatchNormPass::Backward);
    let copies = if options.verify { 3.0 } else { 1.0 };
    host::check_memory(copies * ((3 * extent.len() + 6 * extent.sets) * size_of::<f32>()) as f64)?;
    let data = Data {
        input: host::filled(extent.len(), 1),
        gradient: host::filled(if backward { extent.len() } else { 0 }, 2),
        scale: host::filled(extent.sets, 3),
        shift: host::filled(extent.sets, 4),
        estimates: host::filled(extent.sets, 5).into_iter().map(|mean| (mean, mean.abs())).collect(),
    };
    let mut result = vec![0.0; extent.len() + if backward { 2 * extent.sets } else { 0 }];
    let timing = host::time(options.iterations, || compute(&extent, norm.pass, &data, &mut result));
    if options.time {
        print_times(&timing, backward, options);
    }
    if options.verify {
        let error = reference::error(&result, &reference::batch_norm(norm, &data));
        say(match (error < reference::TOLERANCE, backward) {
            (true, false) => "Forward Batch Norm Verifies on CPU and GPU.".to_owned(),
            (true, true) => "Backwards Prop Batch Norm Verifies on CPU and GPU.".to_owned(),
            (false, false) => format!("Forward batch norm verification FAILED on output: {error:e}"),
            (false, true) => format!("Backwards prop batch norm verification FAILED on dx: {error:e}"),
        });
    }
    Ok(())
}

fn compute(extent: &Extent, pass: BatchNormPass, data: &Data, result: &mut [f32]) {
    let (x, dy, count) = (&data.input[..], &data.gradient[..], (extent.batch * extent.points) as f32);
    for set in 0..extent.sets {
        let (mean, variance) = if pass == BatchNormPass::Inference {
            data.estimates[set]
        } else {
            let mean = extent.sum(set, |at| x[at]) / count;
            (mean, extent.sum(set, |at| (x[at] - mean) * (x[at] - mean)) / count)
        };
        let inverse = (variance + EPSILON).sqrt().recip();
        let normal = |at: usize| (x[at] - mean) * inverse;
        let (scale, shift, points) = (data.scale[set], data.shift[set], extent.runs(set).flatten());
        if pass == BatchNormPass::Backward {
            let (by_scale, by_shift) = (extent.sum(set, |at| dy[at] * normal(at)), extent.sum(set, |at| dy[at]));
            points.for_each(|at| result[at] = scale * inverse * (dy[at] - (by_shift + normal(at) * by_scale) / count));
            (result[x.len() + set], result[x.len() + extent.sets + set]) = (by_scale, by_shift);
        } else {
            points.for_each(|at| result[at] = scale * normal(at) + shift);
        }
    }
}

fn print_times(timing: &host::Timing, backward: bool, options: &Options) {
    // MIOpenDriver spells the backward pass in two ways.
    let (in_least, name) = if backward { ("Backwards", "Backward") } else { ("Forward", "Forward") };
    let counted = if backward { String::new() } else { format!(", for {} iterations.", options.iterations.max(2) - 1) };
    if options.wall {
        say(format_args!("Wall-clock Time {name} GPU Batch Norm Elapsed: {:.6} ms{counted}", timing.mean.wall));
    }
    say(format_args!("GPU Kernel Min Time {in_least} Batch Normalization Elapsed: {:.6} ms", timing.least));
    if options.iterations > 1 {
        say(format_args!("GPU Kernel Avg Time {name} Batch Normalization Elapsed: {:.6} ms{counted}", timing.mean.cpu));
    }
}
