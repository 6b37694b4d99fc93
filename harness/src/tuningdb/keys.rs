//! The grammar of keys, checked without allocating, since a system find-db has 200,000 of them.

use crate::problem::geometry_of_key;

/// The columns of SQLite's `config` table, in the order in which a text key joins their values.
pub const PERF_COLUMNS: [&str; 24] = [
    "spatial_dim",
    "in_channels",
    "in_h",
    "in_w",
    "in_d",
    "fil_h",
    "fil_w",
    "fil_d",
    "out_channels",
    "batchsize",
    "pad_h",
    "pad_w",
    "pad_d",
    "conv_stride_h",
    "conv_stride_w",
    "conv_stride_d",
    "dilation_h",
    "dilation_w",
    "dilation_d",
    "bias",
    "group_count",
    "layout",
    "data_type",
    "direction",
];
/// How many of those are numbers.
pub const PERF_NUMBERS: usize = 21;

/// What follows each number in a 2D and in a 3D find-db key.
const SEPARATORS: [&[u8]; 2] = [b"---x-----x-x-x--", b"----xx------xx-xx-xx--"];

pub fn is_find_key(key: &str) -> bool {
    let sizes = geometry_of_key(key);
    let separators = || sizes.bytes().filter(|byte| !byte.is_ascii_digit());
    let no_gap = sizes.starts_with(|c: char| c.is_ascii_digit())
        && sizes.as_bytes().windows(2).all(|pair| pair[0].is_ascii_digit() || pair[1].is_ascii_digit());
    let tail = &key[sizes.len()..];
    let words = tail.split('_').next().unwrap_or_default();
    no_gap
        && SEPARATORS.iter().any(|expected| separators().eq(expected.iter().copied()))
        && tail.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        && matches!(words.as_bytes(), [.., b'-', b'F' | b'B' | b'W'])
        && matches!(words.bytes().filter(|&byte| byte == b'-').count(), 2 | 4)
}

/// A convolution's or a batch norm's key, or the find-db key that MIOpen used here up to 2.2.
pub fn is_perf_key(key: &str) -> bool {
    let is_number = |field: &&str| !field.is_empty() && field.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = key.split('x').take_while(is_number).count();
    let plain = key.split('x').all(|field| !field.is_empty() && field.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    plain && matches!((numbers, key.split('x').count() - numbers), (PERF_NUMBERS, 3..) | (9, 4..)) || is_find_key(key)
}
