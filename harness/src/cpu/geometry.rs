//! A convolution as the kernels see it. A filter slides over an *image* and gives a *map*. For a transposed
//! convolution the image is the output and the map the input, so the same three passes serve both kinds.

use std::ops::Range;

use crate::problem::{Conv, Direction};

/// Which of the three tensors is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Map,
    Image,
    Filter,
}

impl Pass {
    pub fn of(conv: &Conv, direction: Direction) -> Self {
        match (direction, conv.transposed) {
            (Direction::Forward, false) | (Direction::BackwardData, true) => Self::Map,
            (Direction::Forward, true) | (Direction::BackwardData, false) => Self::Image,
            (Direction::BackwardWeights, _) => Self::Filter,
        }
    }
}

/// The map, the image and the filter, in the order of [`Pass`].
pub type Tensors = [Vec<f32>; 3];

#[derive(Clone, Copy)]
struct Side {
    image: usize,
    map: usize,
    filter: usize,
    pad: usize,
    stride: usize,
    dilation: usize,
}

impl Side {
    const FLAT: Self = Self { image: 1, map: 1, filter: 1, pad: 0, stride: 1, dilation: 1 };

    /// Where in the image this tap of the filter lies for this place of the map, unless that is in the padding.
    fn source(&self, place: usize, tap: usize) -> Option<usize> {
        (place * self.stride + tap * self.dilation).checked_sub(self.pad).filter(|&at| at < self.image)
    }

    /// The places of the map for which this tap is inside the image.
    fn inside(&self, tap: usize) -> Range<usize> {
        let first_at = |edge: usize| edge.saturating_sub(tap * self.dilation).div_ceil(self.stride).min(self.map);
        first_at(self.pad)..first_at(self.pad + self.image)
    }
}

/// Neighbouring points of a map's plane, and the first of the points that one tap reads for them in an image's plane.
pub struct Span {
    pub map: usize,
    pub image: usize,
    pub len: usize,
}

pub struct Geometry {
    pub batch: usize,
    pub groups: usize,
    /// In one group, as are `map_channels`.
    pub image_channels: usize,
    pub map_channels: usize,
    /// Depth, height and width.
    sides: [Side; 3],
}

impl Geometry {
    pub fn of(conv: &Conv) -> Self {
        let ordered = |input: u32, output: u32| if conv.transposed { [output, input] } else { [input, output] };
        let mut sides = [Side::FLAT; 3];
        for (side, axis) in sides.iter_mut().rev().zip(conv.axes.iter().rev()) {
            let [image, map] = ordered(axis.input, axis.output).map(|size| size as usize);
            let [filter, pad, stride, dilation] =
                [axis.filter, axis.pad, axis.stride, axis.dilation].map(|n| n as usize);
            *side = Side { image, map, filter, pad, stride, dilation };
        }
        let [image_channels, map_channels] =
            ordered(conv.in_channels, conv.out_channels).map(|channels| (channels / conv.groups) as usize);
        Self { batch: conv.batch as usize, groups: conv.groups as usize, image_channels, map_channels, sides }
    }

    pub fn image_plane(&self) -> usize {
        self.sides.iter().map(|side| side.image).product()
    }

    pub fn map_plane(&self) -> usize {
        self.map_rows() * self.map_width()
    }

    pub fn map_rows(&self) -> usize {
        self.sides[0].map * self.sides[1].map
    }

    pub fn map_width(&self) -> usize {
        self.sides[2].map
    }

    pub fn taps(&self) -> usize {
        self.sides.iter().map(|side| side.filter).product()
    }

    /// How far apart the image's points of one [`Span`] are.
    pub fn step(&self) -> usize {
        self.sides[2].stride
    }

    /// Whether each point of the map reads just the same point of the image.
    pub fn is_pointwise(&self) -> bool {
        self.sides.iter().all(|side| (side.filter, side.stride, side.pad, side.image) == (1, 1, 0, side.map))
    }

    /// Elements of the map, the image and the filter that belong to one group of one sample.
    pub fn group_lengths(&self) -> [usize; 3] {
        let filter = self.map_channels * self.image_channels * self.taps();
        [self.map_channels * self.map_plane(), self.image_channels * self.image_plane(), filter]
    }

    pub fn lengths(&self) -> [usize; 3] {
        let [map, image, filter] = self.group_lengths().map(|length| length * self.groups);
        [map * self.batch, image * self.batch, filter]
    }

    /// For each tap, the spans that cover these rows of the map. Places in the map count from the first of the rows.
    pub fn spans(&self, rows: Range<usize>) -> Vec<Vec<Span>> {
        (0..self.taps()).map(|tap| self.spans_of_tap(tap, rows.clone())).collect()
    }

    fn spans_of_tap(&self, tap: usize, rows: Range<usize>) -> Vec<Span> {
        let [depth, height, width] = &self.sides;
        let (z, y, x) = (tap / width.filter / height.filter, tap / width.filter % height.filter, tap % width.filter);
        let columns = width.inside(x);
        let mut spans: Vec<Span> = Vec::new();
        let Some(left) = width.source(columns.start, x).filter(|_| !columns.is_empty()) else { return spans };
        for (index, row) in rows.enumerate() {
            let Some((d, h)) = depth.source(row / height.map, z).zip(height.source(row % height.map, y)) else {
                continue;
            };
            let (map, image) = (index * width.map + columns.start, (d * height.image + h) * width.image + left);
            match spans.last_mut() {
                Some(last) if (last.map + last.len, last.image + last.len * width.stride) == (map, image) => {
                    last.len += columns.len();
                }
                _ => spans.push(Span { map, image, len: columns.len() }),
            }
        }
        spans
    }
}
