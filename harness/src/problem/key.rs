//! MIOpen's database keys. A key describes a tensor *a* that is read and a tensor *b* that is written
//! (or, for weights, also read); which is the input depends on the direction.

use super::{Axis, Conv, Direction, Invocation, Layout, Problem};
use crate::error::{Error, Result, quoted};

pub(super) fn find_key(conv: &Conv, direction: Direction) -> String {
    let join = |by: &str, size: fn(&Axis) -> u32| {
        conv.axes.iter().map(|axis| size(axis).to_string()).collect::<Vec<_>>().join(by)
    };
    let mut tensors = [
        format!("{}-{}", conv.in_channels, join("-", |axis| axis.input)),
        format!("{}-{}", conv.out_channels, join("-", |axis| axis.output)),
    ];
    let (mut layouts, mut casts) = (reported_layouts(conv), conv.casts);
    let (swapped, letter) = match (direction, conv.transposed) {
        (Direction::Forward, false) => (false, 'F'),
        (Direction::Forward, true) => (false, 'B'),
        (Direction::BackwardData, false) => (true, 'B'),
        (Direction::BackwardData, true) => (true, 'F'),
        (Direction::BackwardWeights, transposed) => (!transposed, 'W'),
    };
    if swapped {
        tensors.reverse();
        layouts.reverse();
        casts.reverse();
    }
    let packed = if conv.vector_length > 1 { "c" } else { "" };
    let names = layouts.map(|layout| format!("{}{packed}", layout.name(conv.axes.len())));
    let layout = if layouts == [Layout::Planar; 3] && packed.is_empty() { names[0].clone() } else { names.join("-") };
    let [a, b] = tensors;
    let mut key = format!(
        "{a}-{}-{b}-{}-{}-{}-{}-0-{layout}-{}-{letter}",
        join("x", |axis| axis.filter),
        conv.batch,
        join("x", |axis| axis.pad),
        join("x", |axis| axis.stride),
        join("x", |axis| axis.dilation),
        conv.precision.name(),
    );
    if conv.groups > 1 {
        key += &format!("_g{}", conv.groups);
    }
    for (tag, cast) in ["ci", "cw", "co"].iter().zip(casts) {
        key.extend(cast.map(|cast| format!("_{tag}{}", cast.to_uppercase())));
    }
    key
}

/// MIOpen names a mixed request by one layout when all three tensors' strides fall in that layout's order.
fn reported_layouts(conv: &Conv) -> [Layout; 3] {
    let filter_channels = if conv.transposed { conv.out_channels } else { conv.in_channels } / conv.groups;
    let sizes: [fn(&Axis) -> u32; 3] = [|axis| axis.input, |axis| axis.filter, |axis| axis.output];
    let channels = [conv.in_channels, filter_channels, conv.out_channels];
    let fits = |wanted: &Layout| {
        (0..3).all(|tensor| {
            let are_single = |axes: &[Axis]| axes.iter().all(|axis| sizes[tensor](axis) == 1);
            match (conv.layouts[tensor], *wanted) {
                (Layout::Planar, Layout::ChannelsLast) => are_single(&conv.axes),
                (Layout::ChannelsLast, Layout::Planar) => channels[tensor] == 1 && are_single(&conv.axes[1..]),
                (given, wanted) => given == wanted,
            }
        })
    };
    if conv.layouts == [conv.layouts[0]; 3] {
        return conv.layouts;
    }
    [Layout::Planar, Layout::ChannelsLast].into_iter().find(fits).map_or(conv.layouts, |layout| [layout; 3])
}

/// The sizes that open a find-db or perf-db key. Layout, type and suffixes follow, and those depend on MIOpen's version.
pub fn geometry_of_key(key: &str) -> &str {
    &key[..key.bytes().position(|byte| byte.is_ascii_uppercase()).unwrap_or(key.len())]
}

/// A find-db key taken apart.
struct Parts<'a> {
    /// Channels, then the spatial sizes; likewise `b`.
    a: Vec<&'a str>,
    b: Vec<&'a str>,
    batch: &'a str,
    /// Filter, pad, stride and dilation, each by axis.
    windows: [Vec<&'a str>; 4],
    layouts: Vec<&'a str>,
    data_type: &'a str,
    letter: &'a str,
    suffixes: Vec<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(key: &'a str) -> Option<Self> {
        let mut suffixes = key.split('_');
        let fields: Vec<&str> = suffixes.next()?.split('-').collect();
        let rank = fields.iter().position(|field| field.contains('x')).filter(|rank| (3..=4).contains(rank))?;
        let [batch, pad, stride, dilation, _bias, layouts @ .., data_type, letter] = fields.get(2 * rank + 1..)? else {
            return None;
        };
        let parts = Self {
            a: fields[..rank].to_vec(),
            b: fields[rank + 1..=2 * rank].to_vec(),
            batch,
            windows: [fields[rank], pad, stride, dilation].map(|window| window.split('x').collect()),
            layouts: layouts.to_vec(),
            data_type,
            letter,
            suffixes: suffixes.collect(),
        };
        let numbers = parts.windows.iter().flatten().chain(&parts.a).chain(&parts.b).chain([batch]);
        let whole = { numbers }.all(|number| number.parse::<u32>().is_ok())
            && parts.windows.iter().all(|window| window.len() == rank - 1)
            && matches!(layouts.len(), 1 | 3)
            && ["F", "B", "W"].contains(letter);
        whole.then_some(parts)
    }

    fn suffix(&self, tag: &str) -> Option<&'a str> {
        self.suffixes.iter().find_map(|suffix| suffix.strip_prefix(tag))
    }
}

/// The perf-db key that goes with a find-db key, or `None` if that is malformed. Several may share one.
pub fn perf_key_of_find_key(key: &str) -> Option<String> {
    let parts = Parts::of(key)?;
    let depth_last = |sizes: &[&str], flat: &str| match sizes {
        [d, h, w] => format!("{h}x{w}x{d}"),
        _ => format!("{}x{flat}", sizes.join("x")),
    };
    let [filter, pad, stride, dilation] = &parts.windows;
    let fields = [
        &filter.len().to_string(),
        parts.a[0],
        &depth_last(&parts.a[1..], "1"),
        &depth_last(filter, "1"),
        parts.b[0],
        parts.batch,
        &depth_last(pad, "0"),
        &depth_last(stride, "0"),
        &depth_last(dilation, "0"),
        "0",
        parts.suffix("g").unwrap_or("1"),
        parts.layouts[0],
        parts.data_type,
        parts.letter,
    ];
    Some(fields.into_iter().chain(parts.suffix("cx")).collect::<Vec<_>>().join("x"))
}

pub(super) fn problem_of(key: &str) -> Result<Problem> {
    let malformed = || {
        Error::input(format!("{} is not a find-db key", quoted(key)))
            .help("a key looks like 64-56-56-1x1-64-56-56-32-0x0-1x1-1x1-0-NCHW-FP32-F")
    };
    let parts = Parts::of(key).ok_or_else(malformed)?;
    let forward = parts.letter == "F";
    let (input, output) = if forward { (&parts.a, &parts.b) } else { (&parts.b, &parts.a) };
    let precision: super::Precision = parts.data_type.get(..4).ok_or_else(malformed)?.parse()?;
    let mut words = vec![format!("conv{}", precision.suffix())];
    let mut add = |flag: &str, value: &str| words.extend([format!("--{flag}"), value.to_lowercase()]);
    let axes = &["d", "h", "w"][4 - input.len()..];
    add("spatial_dim", &axes.len().to_string());
    add("batchsize", parts.batch);
    add("in_channels", input[0]);
    add("out_channels", output[0]);
    add("group_count", parts.suffix("g").unwrap_or("1"));
    add(
        "forw",
        if forward {
            "1"
        } else if parts.letter == "B" {
            "2"
        } else {
            "4"
        },
    );
    let sizes = parts.windows.iter().map(Vec::as_slice).chain([&input[1..]]);
    for (name, sizes) in ["fil", "pad", "conv_stride", "dilation", "in"].iter().zip(sizes) {
        axes.iter().zip(sizes).for_each(|(axis, size)| add(&format!("{name}_{axis}"), size));
    }
    let (a, b) = if forward { ("in", "out") } else { ("out", "in") };
    for (tensor, layout) in [a, "fil", b].iter().zip(parts.layouts.iter().cycle()) {
        add(&format!("{tensor}_layout"), layout);
    }
    for (tensor, tag) in [(a, "ci"), ("wei", "cw"), (b, "co")] {
        parts.suffix(tag).into_iter().for_each(|cast| add(&format!("{tensor}_cast_type"), cast));
    }
    let problem = Invocation::parse(&words)?.problems().next().ok_or_else(malformed)?;
    let fits = problem.key().is_some_and(|ours| geometry_of_key(&ours) == geometry_of_key(key));
    if fits { Ok(problem) } else { Err(malformed().help("its output size does not follow from its input size")) }
}
