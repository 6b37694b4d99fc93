//! The driver's flags and defaults, and a parser that is strict where the driver's own is silent.

use crate::error::{Error, Result, quoted};

/// Short name, long name and default.
pub type Flag = (char, &'static str, &'static str);

#[rustfmt::skip]
pub const CONV: &[Flag] = &[
    ('n', "batchsize", "100"), ('c', "in_channels", "3"), ('k', "out_channels", "32"), ('g', "group_count", "1"),
    ('_', "spatial_dim", "2"), ('m', "mode", "conv"), ('z', "pad_mode", "default"), ('F', "forw", "0"),
    ('!', "in_d", "32"), ('H', "in_h", "32"), ('W', "in_w", "32"),
    ('@', "fil_d", "3"), ('y', "fil_h", "3"), ('x', "fil_w", "3"),
    ('$', "pad_d", "0"), ('p', "pad_h", "0"), ('q', "pad_w", "0"),
    ('#', "conv_stride_d", "1"), ('u', "conv_stride_h", "1"), ('v', "conv_stride_w", "1"),
    ('^', "dilation_d", "1"), ('l', "dilation_h", "1"), ('j', "dilation_w", "1"),
    ('%', "trans_output_pad_d", "0"), ('Y', "trans_output_pad_h", "0"), ('X', "trans_output_pad_w", "0"),
    ('I', "in_layout", ""), ('f', "fil_layout", ""), ('O', "out_layout", ""),
    ('Z', "tensor_vect", "0"), ('L', "vector_length", "1"), ('M', "math_type", "-1"),
    ('U', "in_cast_type", "-1"), ('R', "wei_cast_type", "-1"), ('T', "out_cast_type", "-1"),
    ('b', "bias", "0"), ('S', "solution", "-1"), ('s', "search", "0"), ('&', "tuning_policy", "0"),
    ('t', "time", "0"), ('i', "iter", "10"), ('w', "wall", "0"), ('G', "gpualloc", "0"), ('J', "use_hip_graph", "0"),
    ('V', "verify", "1"), ('C', "verification_cache", ""), ('N', "init_output_nan", "0"), ('~', "gpubuffer_check", "0"),
    ('o', "dump_output", "0"), ('d', "in_data", ""), ('e', "weights", ""), ('a', "in_bias", ""), ('D', "dout_data", ""),
    ('P', "printconv", "1"), ('r', "pad_val", "0"),
];

#[rustfmt::skip]
pub const BATCH_NORM: &[Flag] = &[
    ('n', "batchsize", "32"), ('c', "in_channels", "3"), ('D', "in_d", "0"), ('H', "in_h", "32"), ('W', "in_w", "32"),
    ('L', "layout", ""), ('m', "mode", "0"), ('s', "save", "0"), ('r', "run", "0"), ('F', "forw", "0"), ('b', "back", "0"),
    ('f', "activ_mode", "0"), ('x', "activ_alpha", "1.0"), ('y', "activ_beta", "1.0"),
    ('I', "inverse_variance", "0"), ('Q', "ping_pong_buffers", "0"),
    ('i', "iter", "1"), ('t', "time", "0"), ('V', "verify", "1"), ('w', "wall", "0"),
    ('A', "alpha", "1.0"), ('B', "beta", "0"), ('P', "printconv", "1"),
    ('&', "tuning_policy", "0"), ('J', "use_hip_graph", "0"), ('~', "gpubuffer_check", "0"),
];

#[derive(Clone, Debug)]
pub struct Flags {
    table: &'static [Flag],
    given: Vec<(&'static str, String)>,
}

impl Flags {
    pub fn parse(table: &'static [Flag], words: &[impl AsRef<str>]) -> Result<Self> {
        let mut given = Vec::with_capacity(words.len() / 2);
        for pair in words.chunks(2) {
            let word = pair[0].as_ref();
            let (_, name, _) = lookup(table, word)?;
            let value = pair.get(1).map(AsRef::as_ref).filter(|value| lookup_known(table, value).is_none());
            let value = value.ok_or_else(|| {
                Error::input(format!("{word} has no value")).help("every flag of the driver takes exactly one value")
            })?;
            given.push((name, value.to_owned()));
        }
        Ok(Self { table, given })
    }

    /// The last value given, as in the driver, or else the default.
    pub fn text(&self, name: &str) -> &str {
        let given = self.given.iter().rev().find(|(flag, _)| *flag == name).map(|(_, value)| value.as_str());
        given.unwrap_or_else(|| self.default(name))
    }

    pub fn is_default(&self, name: &str) -> bool {
        self.text(name) == self.default(name)
    }

    fn default(&self, name: &str) -> &'static str {
        self.table.iter().find(|flag| flag.1 == name).map_or("", |flag| flag.2)
    }

    /// A whole number from `least` to `most`.
    pub fn within(&self, name: &str, least: i32, most: i32) -> Result<i32> {
        let text = self.text(name);
        text.parse().ok().filter(|value| (least..=most).contains(value)).ok_or_else(|| {
            let short = self.table.iter().find(|flag| flag.1 == name).map_or('?', |flag| flag.0);
            Error::input(format!("-{short} (--{name}) is {}", quoted(text)))
                .help(format!("give it a whole number from {least} to {most}"))
        })
    }

    /// A size of at least `least`, within the driver's `int`.
    pub fn size(&self, name: &str, least: i32) -> Result<u32> {
        self.within(name, least, i32::MAX).map(i32::unsigned_abs)
    }

    /// Which of `choices` the flag names.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let text = self.text(name);
        choices.iter().copied().find(|choice| *choice == text).ok_or_else(|| {
            Error::input(format!("--{name} is {}", quoted(text))).help(format!("use one of {}", choices.join(", ")))
        })
    }
}

fn lookup_known(table: &[Flag], word: &str) -> Option<Flag> {
    match word.as_bytes() {
        [b'-', b'-', ..] => table.iter().copied().find(|flag| flag.1 == &word[2..]),
        [b'-', short] => table.iter().copied().find(|flag| flag.0 == char::from(*short)),
        _ => None,
    }
}

fn lookup(table: &[Flag], word: &str) -> Result<Flag> {
    if let Some(flag) = lookup_known(table, word) {
        return Ok(flag);
    }
    let shown = quoted(word);
    let Some(name) = word.strip_prefix('-') else {
        return Err(Error::input(format!("{shown} stands where a flag is due"))
            .help("a command is flag and value pairs; part of this one may be missing"));
    };
    if name.starts_with('-') && name.contains('=') {
        return Err(
            Error::input(format!("the driver does not understand {shown}")).help("put a space in place of the =")
        );
    }
    match name.chars().next().filter(|&letter| letter != '-' && name.len() > letter.len_utf8()) {
        Some(letter) => {
            let meaning = table.iter().find(|flag| flag.0 == letter).map_or(String::new(), |f| format!(" (--{})", f.1));
            let help = match lookup_known(table, &format!("-{word}")) {
                Some(_) => format!("write -{word}, with two dashes"),
                None => "give a long flag two dashes, and put a space between a flag and its value".to_owned(),
            };
            Err(Error::input(format!(
                "{shown} has one dash, so the driver would silently read it as -{letter}{meaning}"
            ))
            .help(help))
        }
        None => Err(Error::input(format!("{shown} is not a flag of this operation"))
            .help("`MIOpenDriver OPERATION --help` lists its flags; letter case matters")),
    }
}
