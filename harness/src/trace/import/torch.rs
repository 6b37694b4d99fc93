//! PyTorch operators, with the shapes that `record_shapes=True` gives them, as driver commands.

use std::fmt::Write;
use std::io::BufRead;

use serde::Deserialize;
use serde_json::Value;

use super::Workload;
use crate::error::{Error, Result, quoted};
use crate::problem::{Invocation, Problem};
use crate::trace::chrome::Role;

const NO_SHAPES: &str = "record the trace with torch.profiler.profile(record_shapes=True), in a recent PyTorch";

pub(super) fn read(file: &str, text: impl BufRead, workload: &mut Workload) -> Result<()> {
    let visited = crate::trace::walk(text, |event| {
        let name = event.name();
        let Some(translate) = translator(&name).filter(|_| event.role() == Role::Operator) else { return Ok(()) };
        match translate(&event.arguments()?).and_then(|command| problems_of(&command)) {
            Ok(problems) => problems.iter().for_each(|problem| workload.add(problem, 1)),
            Err(error) => workload.unused.add(file, Error { cause: format!("{name}: {}", error.cause), ..error }, 1),
        }
        Ok(())
    });
    visited.map(drop)
}

/// One call nests `conv2d`, `convolution`, `_convolution` and `miopen_convolution`, so only one of them counts.
fn translator(operator: &str) -> Option<fn(&Inputs) -> Result<String>> {
    Some(match operator.strip_prefix("aten::")? {
        "convolution" => |inputs| convolution(inputs, 0, 3, 1),
        "convolution_backward" => |inputs| convolution(inputs, 1, 4, backward_mask(inputs)?),
        "miopen_batch_norm" => |inputs| match inputs.switch(5)? {
            true => batch_norm(inputs, 1, &format!("--forw 1 -b 0 -s 1 -r {}", u8::from(inputs.has(3)))),
            false => batch_norm(inputs, 1, "--forw 2 -b 0 -r 1"),
        },
        "miopen_batch_norm_backward" => |inputs| batch_norm(inputs, 2, "--forw 0 -b 1 -s 1"),
        "native_batch_norm" | "native_batch_norm_backward" | "cudnn_batch_norm" | "cudnn_batch_norm_backward" => {
            |_| Err(Error::input("this batch norm did not run in MIOpen"))
        }
        "miopen_convolution_relu"
        | "miopen_convolution_add_relu"
        | "cudnn_convolution_relu"
        | "cudnn_convolution_add_relu" => {
            |_| Err(Error::input("a fused convolution is not an operation that miogate times"))
        }
        _ => return None,
    })
}

fn problems_of(command: &str) -> Result<Vec<Problem>> {
    Ok(Invocation::parse(&Vec::from_iter(command.split(' ')))?.problems().collect())
}

/// Parallel arrays, with a slot for each of the operator's arguments.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Inputs {
    #[serde(rename = "Input Dims")]
    dims: Value,
    #[serde(rename = "Input Strides")]
    strides: Value,
    #[serde(rename = "Input type")]
    types: Value,
    #[serde(rename = "Concrete Inputs")]
    values: Value,
}

fn sizes(list: &Value) -> Option<Vec<u64>> {
    list.as_array()?.iter().map(Value::as_u64).collect()
}

impl Inputs {
    fn dims(&self, slot: usize) -> Result<Vec<u64>> {
        let dims = sizes(&self.dims[slot]).filter(|dims| !dims.is_empty());
        dims.ok_or_else(|| Error::input("no shapes were recorded").help(NO_SHAPES))
    }

    fn has(&self, slot: usize) -> bool {
        self.dims(slot).is_ok()
    }

    /// The items of a list such as `[2, 2]`, or one plain value.
    fn words(&self, slot: usize) -> Result<Vec<&str>> {
        let text = self.values[slot].as_str().filter(|text| !text.is_empty()).ok_or_else(|| {
            let missing = if self.has(0) { "argument values" } else { "shapes" };
            Error::input(format!("no {missing} were recorded")).help(NO_SHAPES)
        })?;
        Ok(text.trim_matches(['[', ']']).split(',').map(str::trim).collect())
    }

    fn switch(&self, slot: usize) -> Result<bool> {
        match self.words(slot)?[..] {
            ["True"] => Ok(true),
            ["False"] => Ok(false),
            _ => Err(unexpected(slot)),
        }
    }

    /// `length` numbers. A list of one applies to every axis.
    fn numbers(&self, slot: usize, length: usize) -> Result<Vec<u64>> {
        match self.words(slot)?.iter().map(|word| word.parse().ok()).collect::<Option<Vec<u64>>>() {
            Some(numbers) if numbers.len() == length => Ok(numbers),
            Some(numbers) if numbers.len() == 1 => Ok(vec![numbers[0]; length]),
            _ => Err(unexpected(slot)),
        }
    }

    /// What follows `conv` or `bnorm` in the base command.
    fn suffix(&self, slot: usize) -> Result<&'static str> {
        match self.types[slot].as_str().unwrap_or_default() {
            "float" => Ok(""),
            "c10::Half" => Ok("fp16"),
            "c10::BFloat16" => Ok("bfp16"),
            other => Err(Error::input(format!("the driver has no data type for {}", quoted(other)))),
        }
    }

    /// A tensor that is dense in both orders, as a 1x1 filter is, counts as planar.
    fn is_channels_last(&self, slot: usize) -> bool {
        let (Some(dims), Some(strides)) = (sizes(&self.dims[slot]), sizes(&self.strides[slot])) else { return false };
        let is_dense = |fastest_first: &mut dyn Iterator<Item = usize>| {
            let step = |due: u64, axis: usize| (strides[axis] == due).then(|| due.saturating_mul(dims[axis]));
            fastest_first.filter(|&axis| dims[axis] != 1).try_fold(1, step).is_some()
        };
        let rank = dims.len();
        rank >= 4
            && strides.len() == rank
            && is_dense(&mut [1].into_iter().chain((2..rank).rev()).chain([0]))
            && !is_dense(&mut (0..rank).rev())
    }
}

fn unexpected(slot: usize) -> Error {
    Error::input(format!("argument {slot} is not what this operator takes"))
}

fn backward_mask(inputs: &Inputs) -> Result<u32> {
    match inputs.words(10)?[..] {
        ["False", "False", _] => Err(Error::input("only the bias gradient was computed, which is not a convolution")),
        [data @ ("True" | "False"), weights @ ("True" | "False"), _] => {
            Ok(2 * u32::from(data == "True") + 4 * u32::from(weights == "True"))
        }
        _ => Err(unexpected(10)),
    }
}

/// The weight is in the slot after `input`. From `settings` come stride, padding, dilation, transposed,
/// output padding and groups.
fn convolution(inputs: &Inputs, input: usize, settings: usize, directions: u32) -> Result<String> {
    let (data, weight) = (inputs.dims(input)?, inputs.dims(input + 1)?);
    if !(3..=5).contains(&data.len()) || weight.len() != data.len() {
        return Err(Error::input("the driver times only 1D, 2D and 3D convolutions"));
    }
    let axes = data.len() - 2;
    let (transposed, groups) = (inputs.switch(settings + 3)?, inputs.numbers(settings + 5, 1)?[0]);
    let (mode, outputs) = if transposed { ("trans", weight[1].saturating_mul(groups)) } else { ("conv", weight[0]) };
    let mut command = format!(
        "conv{} -n {} -c {} -k {outputs} -g {groups} -m {mode} -F {directions} --spatial_dim {}",
        inputs.suffix(input)?,
        data[0],
        data[1],
        axes.max(2)
    );
    // Each with the value that leaves an axis as it is, for the height of a 1D convolution.
    let lists = [
        ("in", 1, data[2..].to_vec()),
        ("fil", 1, weight[2..].to_vec()),
        ("conv_stride", 1, inputs.numbers(settings, axes)?),
        ("pad", 0, inputs.numbers(settings + 1, axes)?),
        ("dilation", 1, inputs.numbers(settings + 2, axes)?),
        ("trans_output_pad", 0, if transposed { inputs.numbers(settings + 4, axes)? } else { Vec::new() }),
    ];
    for (flag, neutral, values) in lists {
        for (axis, value) in ["w", "h", "d"].iter().zip(values.into_iter().rev().chain([neutral; 3])) {
            let _ = write!(command, " --{flag}_{axis} {value}");
        }
    }
    if inputs.is_channels_last(input) || inputs.is_channels_last(input + 1) {
        let layout = if axes == 3 { "NDHWC" } else { "NHWC" };
        let _ = write!(command, " --in_layout {layout} --fil_layout {layout} --out_layout {layout}");
    }
    Ok(command)
}

fn batch_norm(inputs: &Inputs, weight: usize, pass: &str) -> Result<String> {
    let dims = inputs.dims(0)?;
    let (sizes, layout) = match dims[..] {
        [_, _] => ("-H 1 -W 1 -m 0".to_owned(), "NHWC"),
        [_, _, length] => (format!("-H {length} -W 1 -m 1"), "NHWC"),
        [_, _, height, width] => (format!("-H {height} -W {width} -m 1"), "NHWC"),
        [_, _, depth, height, width] => (format!("-D {depth} -H {height} -W {width} -m 1"), "NDHWC"),
        _ => return Err(Error::input("the driver times batch norms of 2 to 5 dimensions")),
    };
    let layout = if inputs.is_channels_last(0) { format!(" --layout {layout}") } else { String::new() };
    // `bnormfp16` is half data with float weights, as PyTorch uses it; in `bnormfp16fp32` the weights are half too.
    let data = inputs.suffix(0)?;
    let statistics = if !data.is_empty() && inputs.suffix(weight) == Ok(data) { "fp32" } else { "" };
    Ok(format!("bnorm{data}{statistics} -n {} -c {} {sizes} {pass}{layout}", dims[0], dims[1]))
}
