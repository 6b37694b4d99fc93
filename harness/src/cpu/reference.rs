//! What `-V 1` compares with: the definitions, term by term in FP64. It shares no arithmetic with the kernels.

use crate::problem::{BatchNorm, BatchNormPass, Conv, Direction};

/// The root-mean-square error, relative to the result's own size, that FP32 sums may gather.
pub const TOLERANCE: f64 = 1e-4;

pub fn error(computed: &[f32], expected: &[f64]) -> f64 {
    let wrong: f64 = computed.iter().zip(expected).map(|(&ours, right)| (f64::from(ours) - right).powi(2)).sum();
    let size: f64 = expected.iter().map(|right| right * right).sum();
    // The inputs are of order 1, so a result far below that is a cancellation and has no relative accuracy.
    (wrong / size.max(1e-2 * expected.len() as f64)).sqrt()
}

/// The tensor that `direction` computes, from the other two.
pub fn convolution(conv: &Conv, direction: Direction, [input, weights, output]: [&[f32]; 3]) -> Vec<f64> {
    let [batch, ins, outs, groups] = [conv.batch, conv.in_channels, conv.out_channels, conv.groups].map(|n| n as usize);
    let (group_ins, group_outs) = (ins / groups, outs / groups);
    let mut result = vec![0.0; [output, input, weights][direction as usize].len()];
    for n in 0..batch {
        for k in 0..outs {
            for c in (k / group_outs * group_ins..).take(group_ins) {
                let w = if conv.transposed { c * group_outs + k % group_outs } else { k * group_ins + c % group_ins };
                terms(conv, 0, [n * ins + c, w, n * outs + k], &mut |[x, w, y]| match direction {
                    Direction::Forward => result[y] += f64::from(input[x]) * f64::from(weights[w]),
                    Direction::BackwardData => result[x] += f64::from(output[y]) * f64::from(weights[w]),
                    Direction::BackwardWeights => result[w] += f64::from(output[y]) * f64::from(input[x]),
                });
            }
        }
    }
    result
}

/// Visits the input, weight and output index of each product, one axis at a time.
fn terms(conv: &Conv, depth: usize, [x, w, y]: [usize; 3], visit: &mut impl FnMut([usize; 3])) {
    let Some(axis) = conv.axes.get(depth) else { return visit([x, w, y]) };
    let (near, far) = if conv.transposed { (axis.input, axis.output) } else { (axis.output, axis.input) };
    for place in 0..i64::from(near) {
        for tap in 0..i64::from(axis.filter) {
            let reached = place * i64::from(axis.stride) + tap * i64::from(axis.dilation) - i64::from(axis.pad);
            if (0..i64::from(far)).contains(&reached) {
                let (i, o) = if conv.transposed { (place, reached) } else { (reached, place) };
                let deeper = |outer: usize, size: u32, inner: i64| outer * size as usize + inner as usize;
                let indices = [deeper(x, axis.input, i), deeper(w, axis.filter, tap), deeper(y, axis.output, o)];
                terms(conv, depth + 1, indices, visit);
            }
        }
    }
}

/// The output, or the input's gradient followed by those of the scales and of the shifts.
pub fn batch_norm(norm: &BatchNorm, data: &super::batchnorm::Data) -> Vec<f64> {
    let plane: usize = norm.sizes.iter().map(|&size| size as usize).product();
    let sets = data.scale.len();
    let set = |at: usize| if norm.spatial { at / plane % sets } else { at % sets };
    let sums = |term: &dyn Fn(usize) -> f64| {
        let mut sums = vec![0.0; sets];
        (0..data.input.len()).for_each(|at| sums[set(at)] += term(at));
        sums
    };
    let count = (data.input.len() / sets) as f64;
    let (x, dy) = (|at: usize| f64::from(data.input[at]), |at: usize| f64::from(data.gradient[at]));
    let (mean, variance): (Vec<f64>, Vec<f64>) = if norm.pass == BatchNormPass::Inference {
        data.estimates.iter().map(|&(mean, variance)| (f64::from(mean), f64::from(variance))).unzip()
    } else {
        let mean = sums(&|at| x(at) / count);
        let variance = sums(&|at| (x(at) - mean[set(at)]).powi(2) / count);
        (mean, variance)
    };
    let centred = |at: usize| x(at) - mean[set(at)];
    let spread = |at: usize| (variance[set(at)] + f64::from(super::batchnorm::EPSILON)).sqrt();
    let scale = |at: usize| f64::from(data.scale[set(at)]);
    let all = 0..data.input.len();
    if norm.pass != BatchNormPass::Backward {
        return all.map(|at| scale(at) * centred(at) / spread(at) + f64::from(data.shift[set(at)])).collect();
    }
    let by_variance = sums(&|at| -0.5 * dy(at) * scale(at) * centred(at) / spread(at).powi(3));
    let by_mean = sums(&|at| -dy(at) * scale(at) / spread(at));
    all.map(|at| {
        dy(at) * scale(at) / spread(at) + (2.0 * by_variance[set(at)] * centred(at) + by_mean[set(at)]) / count
    })
    .chain(sums(&|at| dy(at) * centred(at) / spread(at)))
    .chain(sums(&dy))
    .collect()
}
