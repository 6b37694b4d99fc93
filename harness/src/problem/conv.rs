//! Convolutions: from the driver's flags, and back to them.

use std::fmt::Write;

use super::flags::Flags;
use super::{Direction, Layout, Precision, check_elements};
use crate::error::{Error, Result};

const CAST_FLAGS: [&str; 3] = ["in_cast_type", "wei_cast_type", "out_cast_type"];
const LAYOUT_FLAGS: [&str; 3] = ["in_layout", "fil_layout", "out_layout"];
const AXIS_FLAGS: [[&str; 6]; 3] = [
    ["in_d", "fil_d", "pad_d", "conv_stride_d", "dilation_d", "trans_output_pad_d"],
    ["in_h", "fil_h", "pad_h", "conv_stride_h", "dilation_h", "trans_output_pad_h"],
    ["in_w", "fil_w", "pad_w", "conv_stride_w", "dilation_w", "trans_output_pad_w"],
];

/// One spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Axis {
    pub input: u32,
    pub filter: u32,
    pub pad: u32,
    pub stride: u32,
    pub dilation: u32,
    /// Zero unless the convolution is transposed.
    pub output_pad: u32,
    pub output: u32,
}

/// A convolution whose sizes have been checked. Only the parser makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Conv {
    pub precision: Precision,
    pub batch: u32,
    /// Totals over all groups, as are `out_channels`.
    pub in_channels: u32,
    pub out_channels: u32,
    pub groups: u32,
    /// Height and width, or depth, height and width.
    pub axes: Vec<Axis>,
    pub transposed: bool,
    /// Of the input, the filter and the output.
    pub layouts: [Layout; 3],
    /// Channels packed together: 1, 4 or 8.
    pub vector_length: u32,
    pub(super) casts: [Option<&'static str>; 3],
    math_type: i32,
}

pub(super) fn precision_of(base: &str) -> Option<Precision> {
    let suffix = base.strip_prefix("conv")?;
    Precision::ALL.into_iter().find(|p| p.suffix() == suffix).or((suffix == "fp32").then_some(Precision::Fp32))
}

impl Conv {
    pub(super) fn from_flags(
        precision: Precision,
        flags: &Flags,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Vec<Direction>)> {
        let dimensions = flags.within("spatial_dim", 2, 3)? as usize;
        let transposed = flags.choice("mode", &["conv", "trans"])? == "trans";
        let mut layouts = [Layout::Planar; 3];
        for (layout, flag) in layouts.iter_mut().zip(LAYOUT_FLAGS).filter(|(_, flag)| !flags.is_default(flag)) {
            *layout = Layout::parse(flags.text(flag), dimensions)?;
        }
        let mut casts = [None; 3];
        for (cast, flag) in casts.iter_mut().zip(CAST_FLAGS).filter(|(_, flag)| !flags.is_default(flag)) {
            *cast = Some(flags.choice(flag, &["fp32", "fp16", "bf16", "fp8", "bf8"])?);
        }
        if flags.within("tensor_vect", 0, 1)? == 1 {
            flags.choice("vector_length", &["4", "8"])?;
        } else {
            flags.choice("vector_length", &["1"]).map_err(|e| e.help("a vector length needs -Z 1"))?;
        }
        let conv = Self {
            precision,
            batch: flags.size("batchsize", 1)?,
            in_channels: flags.size("in_channels", 1)?,
            out_channels: flags.size("out_channels", 1)?,
            groups: flags.within("group_count", -i32::MAX, i32::MAX)?.max(1).unsigned_abs(),
            axes: axes(flags, dimensions, transposed)?,
            transposed,
            layouts,
            vector_length: flags.size("vector_length", 1)?,
            casts,
            math_type: flags.within("math_type", -1, 1)?,
        };
        conv.check()?;
        if !flags.text("solution").starts_with('-') {
            notes.push("-S is ignored: miogate times the solver that MIOpen chooses".to_owned());
        }
        if !flags.is_default("bias") {
            notes.push("-b is ignored: the bias step is not part of the convolution's time".to_owned());
        }
        Ok((conv, directions(precision, flags, notes)?))
    }

    fn check(&self) -> Result<()> {
        if let Some(channels) = [self.in_channels, self.out_channels].into_iter().find(|c| c % self.groups != 0) {
            return Err(Error::input(format!("{channels} channels do not split into {} groups", self.groups))
                .help("choose a -g that divides both -c and -k"));
        }
        let tensor = |name, outer: [u32; 2], size: fn(&Axis) -> u32| {
            check_elements(name, outer.into_iter().chain(self.axes.iter().map(size)).map(u64::from))
        };
        tensor("input", [self.batch, self.in_channels], |axis| axis.input)?;
        tensor("filter", [self.out_channels, self.in_channels / self.groups], |axis| axis.filter)?;
        tensor("output", [self.batch, self.out_channels], |axis| axis.output)
    }

    pub(super) fn flops(&self) -> f64 {
        let points =
            |axis: &Axis| f64::from(axis.filter) * f64::from(if self.transposed { axis.input } else { axis.output });
        let channels = f64::from(self.in_channels / self.groups) * f64::from(self.out_channels);
        2.0 * f64::from(self.batch) * channels * self.axes.iter().map(points).product::<f64>()
    }

    /// In the order of MIOpen's own command log; long flags stand in for those that a shell would expand.
    pub(super) fn arguments(&self, directions: &[Direction]) -> String {
        let Self { batch, in_channels, out_channels, groups, .. } = self;
        let dimensions = self.axes.len();
        let (h, w) = (self.axes[dimensions - 2], self.axes[dimensions - 1]);
        let mut text = format!(
            "conv{} -n {batch} -c {in_channels} -H {} -W {} -k {out_channels} -y {} -x {} -p {} -q {} -u {} -v {} -l {} -j {}",
            self.precision.suffix(),
            h.input,
            w.input,
            h.filter,
            w.filter,
            h.pad,
            w.pad,
            h.stride,
            w.stride,
            h.dilation,
            w.dilation,
        );
        let mut add = |flag: &str, value: &dyn std::fmt::Display| {
            let _ = write!(text, " {}{flag} {value}", if flag.len() == 1 { "-" } else { "--" });
        };
        if let [d, _, _] = self.axes[..] {
            add("spatial_dim", &3);
            AXIS_FLAGS[0].iter().zip([d.input, d.filter, d.pad, d.stride, d.dilation]).for_each(|(f, v)| add(f, &v));
        }
        add("m", &if self.transposed { "trans" } else { "conv" });
        add("g", groups);
        for (axis, names) in self.axes.iter().zip(&AXIS_FLAGS[3 - dimensions..]).filter(|(axis, _)| axis.output_pad > 0)
        {
            add(names[5], &axis.output_pad);
        }
        if self.layouts != [Layout::Planar; 3] {
            LAYOUT_FLAGS.iter().zip(self.layouts).for_each(|(flag, layout)| add(flag, &layout.name(dimensions)));
        }
        if self.vector_length > 1 {
            add("Z", &1);
            add("L", &self.vector_length);
        }
        CAST_FLAGS.iter().zip(self.casts).filter_map(|(f, cast)| Some((f, cast?))).for_each(|(f, cast)| add(f, &cast));
        if self.math_type >= 0 {
            add("math_type", &self.math_type);
        }
        add("F", &(directions.iter().map(|direction| direction.bit()).sum::<u32>() % 7));
        text
    }
}

fn directions(precision: Precision, flags: &Flags, notes: &mut Vec<String>) -> Result<Vec<Direction>> {
    let mask = match (flags.within("forw", 0, 7)?.unsigned_abs(), precision) {
        (0, Precision::Int8) => {
            notes.push("only forward is timed: int8 has no backward directions".to_owned());
            1
        }
        (2.., Precision::Int8) => return Err(Error::input("int8 has no backward directions").help("use -F 1")),
        (0, _) => 7,
        (mask, _) => mask,
    };
    Ok(Direction::ALL.into_iter().filter(|direction| mask & direction.bit() != 0).collect())
}

/// In 2D the depth flags are not even read: real files carry junk there.
fn axes(flags: &Flags, dimensions: usize, transposed: bool) -> Result<Vec<Axis>> {
    let read = |[input, filter, pad, stride, dilation, output_pad]: &[&str; 6]| -> Result<Axis> {
        Ok(Axis {
            input: flags.size(input, 1)?,
            filter: flags.size(filter, 1)?,
            pad: flags.size(pad, 0)?,
            stride: flags.size(stride, 1)?,
            dilation: flags.size(dilation, 1)?,
            output_pad: if transposed { flags.size(output_pad, 0)? } else { 0 },
            output: 0,
        })
    };
    let mut axes = AXIS_FLAGS[3 - dimensions..].iter().map(read).collect::<Result<Vec<_>>>()?;
    let pad_mode = flags.choice("pad_mode", &["default", "same", "valid"])?;
    let pad_mode_acts = !transposed && (axes.iter().all(|a| a.dilation == 1) || axes.iter().all(|a| a.filter == 1));
    for axis in &mut axes {
        match pad_mode {
            "valid" if pad_mode_acts => axis.pad = 0,
            "same" if pad_mode_acts => axis.pad = axis.filter.saturating_sub((axis.input - 1) % axis.stride + 1) / 2,
            _ => {}
        }
        axis.output = output_size(axis, transposed)?;
    }
    Ok(axes)
}

fn output_size(axis: &Axis, transposed: bool) -> Result<u32> {
    let [input, filter, pad, stride, dilation, extra] =
        [axis.input, axis.filter, axis.pad, axis.stride, axis.dilation, axis.output_pad].map(i128::from);
    let reach = dilation * (filter - 1) + 1;
    let size = if transposed {
        stride * (input - 1) + reach - 2 * pad + extra
    } else {
        (input + 2 * pad - reach) / stride + 1
    };
    i32::try_from(size.max(1)).map(i32::unsigned_abs).map_err(|_| {
        Error::input(format!("the output would be {size} long, which overflows"))
            .help("check the sizes and the padding")
    })
}
