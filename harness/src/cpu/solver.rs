//! The two ways to compute a convolution.

use super::geometry::{Geometry, Pass, Span, Tensors};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Solver {
    /// Copies the image's windows into the columns of a matrix, a tile at a time, and multiplies.
    Gemm,
    /// Plain loops. It wins only where there are too few channels to fill a matrix kernel.
    Direct,
}

/// Points of the map that [`Solver::Gemm`] handles at once. A small tile packs the filter again and again,
/// and a large one falls out of the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile(usize);

impl Tile {
    pub const DEFAULT: Self = Self(256);
    pub const LARGEST: Self = Self(16384);
    pub const CANDIDATES: [Self; 5] = [Self(64), Self::DEFAULT, Self(1024), Self(4096), Self::LARGEST];

    pub fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|points| (1..=Self::LARGEST.0).contains(points)).map(Self)
    }

    pub fn points(self) -> usize {
        self.0
    }

    /// A tile is whole rows of the map.
    pub fn rows(self, geometry: &Geometry) -> usize {
        (self.0 / geometry.map_width()).clamp(1, geometry.map_rows())
    }
}

impl Solver {
    /// In the order of MIOpen's algorithm numbers, which is also the better guess first.
    pub const ALL: [Self; 2] = [Self::Gemm, Self::Direct];

    pub fn name(self) -> &'static str {
        ["CpuIm2colGemm", "CpuDirect"][self as usize]
    }

    pub fn id(self) -> usize {
        self as usize + 1
    }

    /// By name or by id.
    pub fn parse(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|solver| word == solver.name() || word.parse() == Ok(solver.id()))
    }

    /// As MIOpen's algorithm names end.
    pub fn family(self) -> &'static str {
        ["GEMM", "Direct"][self as usize]
    }

    pub fn workspace_bytes(self, geometry: &Geometry, tile: Tile) -> f64 {
        if self == Self::Direct || geometry.is_pointwise() {
            return 0.0;
        }
        let column = geometry.image_channels * geometry.taps() * size_of::<f32>();
        column as f64 * (tile.rows(geometry) * geometry.map_width()) as f64
    }

    /// Overwrites the tensor that `pass` names. `workspace` is kept between calls so that they do not allocate it.
    pub fn run(self, geometry: &Geometry, pass: Pass, tile: Tile, tensors: &mut Tensors, workspace: &mut Vec<f32>) {
        tensors[pass as usize].fill(0.0);
        let all = geometry.map_rows();
        if self == Self::Direct {
            let spans = geometry.spans(0..all);
            return each_group(geometry, tensors, |group| direct(geometry, pass, &spans, group));
        }
        workspace.resize(self.workspace_bytes(geometry, tile) as usize / size_of::<f32>(), 0.0);
        for first in (0..all).step_by(tile.rows(geometry)) {
            let rows = first..all.min(first + tile.rows(geometry));
            let (start, points) = (first * geometry.map_width(), rows.len() * geometry.map_width());
            let block = Block { geometry, start, points, spans: geometry.spans(rows) };
            each_group(geometry, tensors, |group| block.run(pass, group, workspace));
        }
    }
}

/// The map, image and filter of one group of one sample.
type Group<'a> = [&'a mut [f32]; 3];

fn each_group(geometry: &Geometry, [map, image, filter]: &mut Tensors, mut visit: impl FnMut(Group)) {
    let [map_len, image_len, filter_len] = geometry.group_lengths();
    for (index, (map, image)) in map.chunks_mut(map_len).zip(image.chunks_mut(image_len)).enumerate() {
        visit([map, image, &mut filter[index % geometry.groups * filter_len..][..filter_len]]);
    }
}

fn direct(geometry: &Geometry, pass: Pass, spans: &[Vec<Span>], [map, image, filter]: Group) {
    let (step, image_plane) = (geometry.step(), geometry.image_plane());
    let mut weights = filter.iter_mut();
    for map in map.chunks_mut(geometry.map_plane()) {
        for image in image.chunks_mut(image_plane) {
            for (spans, weight) in spans.iter().zip(&mut weights) {
                // Four sums, because each addition to a single one would wait for the last.
                let (factor, mut sums) = (*weight, [0.0; 4]);
                match pass {
                    Pass::Map => pairs(spans, step, map, image, |_, map, image| *map += factor * *image),
                    Pass::Image => pairs(spans, step, map, image, |_, map, image| *image += factor * *map),
                    Pass::Filter => pairs(spans, step, map, image, |lane, map, image| sums[lane] += *map * *image),
                }
                *weight += (sums[0] + sums[1]) + (sums[2] + sums[3]);
            }
        }
    }
}

/// Visits each point of the map that the spans cover, with a lane from 0 to 3 and the point of the image that it reads.
/// It is unrolled here because `cargo test` optimises too little to do that.
#[inline(always)]
fn pairs(
    spans: &[Span],
    step: usize,
    map: &mut [f32],
    image: &mut [f32],
    mut visit: impl FnMut(usize, &mut f32, &mut f32),
) {
    for span in spans {
        let (map, image) = (&mut map[span.map..][..span.len], &mut image[span.image..]);
        if step > 1 {
            map.iter_mut().enumerate().for_each(|(index, map)| visit(0, map, &mut image[index * step]));
            continue;
        }
        let ((map, map_rest), (image, image_rest)) = (map.as_chunks_mut(), image[..span.len].as_chunks_mut());
        for ([m0, m1, m2, m3], [i0, i1, i2, i3]) in map.iter_mut().zip(image) {
            visit(0, m0, i0);
            visit(1, m1, i1);
            visit(2, m2, i2);
            visit(3, m3, i3);
        }
        map_rest.iter_mut().zip(image_rest).for_each(|(map, image)| visit(0, map, image));
    }
}

/// One tile: `points` neighbouring points of each of the map's planes.
struct Block<'a> {
    geometry: &'a Geometry,
    start: usize,
    points: usize,
    spans: Vec<Vec<Span>>,
}

impl Block<'_> {
    fn run(&self, pass: Pass, [map, image, filter]: Group, workspace: &mut [f32]) {
        let Self { geometry, start, points, .. } = *self;
        let depth = geometry.image_channels * geometry.taps();
        let map = Matrix::new(&mut map[start..], geometry.map_channels, points, geometry.map_plane());
        let filter = Matrix::new(filter, geometry.map_channels, depth, depth);
        let multiply = |columns: Matrix| match pass {
            Pass::Map => map.add_product(&filter, &columns),
            Pass::Image => columns.add_product(&filter.transposed(), &map),
            Pass::Filter => filter.add_product(&map, &columns.transposed()),
        };
        if geometry.is_pointwise() {
            return multiply(Matrix::new(&mut image[start..], depth, points, geometry.image_plane()));
        }
        let columns = &mut workspace[..depth * points];
        columns.fill(0.0);
        if pass != Pass::Image {
            self.lowered(columns, image, |column, image| *column = *image);
        }
        multiply(Matrix::new(columns, depth, points, points));
        if pass == Pass::Image {
            self.lowered(columns, image, |column, image| *image += *column);
        }
    }

    /// Visits each element of the column matrix, which has a row for each channel and tap, with its point of the image.
    fn lowered(&self, columns: &mut [f32], image: &mut [f32], visit: impl Fn(&mut f32, &mut f32)) {
        let mut rows = columns.chunks_mut(self.points);
        for image in image.chunks_mut(self.geometry.image_plane()) {
            for (spans, row) in self.spans.iter().zip(&mut rows) {
                pairs(spans, self.geometry.step(), row, image, |_, column, image| visit(column, image));
            }
        }
    }
}

/// A view whose elements are distinct and all lie inside `values`.
struct Matrix<'a> {
    values: &'a mut [f32],
    size: [usize; 2],
    strides: [isize; 2],
}

impl<'a> Matrix<'a> {
    fn new(values: &'a mut [f32], rows: usize, columns: usize, row_stride: usize) -> Self {
        assert!(columns <= row_stride && (rows - 1) * row_stride + columns <= values.len());
        Self { values, size: [rows, columns], strides: [row_stride as isize, 1] }
    }

    fn transposed(mut self) -> Self {
        self.size.reverse();
        self.strides.reverse();
        self
    }

    fn add_product(self, left: &Matrix, right: &Matrix) {
        let ([m, n], k) = (self.size, left.size[1]);
        assert!(left.size == [m, k] && right.size == [k, n]);
        let ([rsa, csa], [rsb, csb], [rsc, csc]) = (left.strides, right.strides, self.strides);
        let (a, b, c) = (left.values.as_ptr(), right.values.as_ptr(), self.values.as_mut_ptr());
        // SAFETY: the sizes agree, `new` checked each view's bounds, and the three borrows are exclusive.
        unsafe { matrixmultiply::sgemm(m, k, n, 1.0, a, rsa, csa, b, rsb, csb, 1.0, c, rsc, csc) }
    }
}
