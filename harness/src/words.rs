//! How numbers, dates, problems and other people's text are put into words.

use crate::problem::{BatchNormPass, Problem, Shape};

/// Stands where there is no value.
pub const NONE: &str = "-";

/// Four significant digits.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 { (3.0 - value.log10().floor()).clamp(0.0, 9.0) } else { 0.0 };
    if value < 1e12 { format!("{value:.*}", decimals as usize) } else { format!("{value:.3e}") }
}

pub fn ms(time: Option<f64>) -> String {
    time.map_or_else(|| NONE.to_owned(), |time| format!("{} ms", number(time)))
}

/// `1 problem`, `2 problems`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..10 => format!("{seconds:.1} s"),
        whole @ ..120 => format!("{whole} s"),
        whole @ ..7200 => format!("{} min", (whole + 30) / 60),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// The day in UTC of a time in seconds since 1970.
pub fn day(seconds: i64) -> String {
    moment(seconds, "%F")
}

pub fn minute(seconds: i64) -> String {
    moment(seconds, "%F %R UTC")
}

fn moment(seconds: i64, format: &str) -> String {
    let known = jiff::Timestamp::from_second(seconds).ok().filter(|_| seconds > 0);
    known.map_or_else(|| NONE.to_owned(), |time| time.strftime(format).to_string())
}

/// As git abbreviates it.
pub fn commit(hash: &str) -> String {
    let is_hash = hash.len() >= 40 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    line(if is_hash { &hash[..10] } else { hash }, 60)
}

/// Someone else's text as one line of at most `most` characters, with nothing in it that a terminal would obey,
/// that XML forbids, or that reorders the text around it.
pub fn line(text: &str, most: usize) -> String {
    let mut shown: String = text.chars().take(most).map(harmless).collect();
    if text.len() > most && text.chars().nth(most).is_some() {
        shown.push_str("...");
    }
    shown
}

/// As [`line`], for text whose line breaks matter.
pub fn lines(text: &str, most: usize) -> String {
    const MOST_LINES: usize = 200;
    let mut shown: Vec<String> = text.lines().take(MOST_LINES).map(|one| line(one, most)).collect();
    shown.extend(text.lines().nth(MOST_LINES).map(|_| "...".to_owned()));
    shown.join("\n")
}

fn harmless(character: char) -> char {
    match character {
        '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        control if control.is_control() => char::REPLACEMENT_CHARACTER,
        plain => plain,
    }
}

/// `3x3`.
pub fn sizes(sizes: impl IntoIterator<Item = u32>) -> String {
    sizes.into_iter().map(|size| size.to_string()).collect::<Vec<_>>().join("x")
}

/// A problem for readers who do not know a find-db key by heart.
pub fn describe(problem: &Problem) -> String {
    let precision = problem.shape.precision().name();
    match &problem.shape {
        Shape::Conv(conv) => {
            let mut text = format!(
                "{}{} {precision} {}, {} to {} channels, {}, batch {}",
                if conv.transposed { "transposed " } else { "" },
                problem.direction.name(),
                sizes(conv.axes.iter().map(|axis| axis.filter)),
                conv.in_channels,
                conv.out_channels,
                sizes(conv.axes.iter().map(|axis| axis.input)),
                conv.batch,
            );
            if conv.axes.iter().any(|axis| axis.stride > 1) {
                text += &format!(", stride {}", sizes(conv.axes.iter().map(|axis| axis.stride)));
            }
            if conv.groups > 1 {
                text += &format!(", {} groups", conv.groups);
            }
            text
        }
        Shape::BatchNorm(norm) => {
            let pass = match norm.pass {
                BatchNormPass::Training => "training",
                BatchNormPass::Inference => "inference",
                BatchNormPass::Backward => "backward",
            };
            let image = sizes(norm.sizes.iter().copied());
            format!("{pass} {precision} batch norm, {} channels, {image}, batch {}", norm.channels, norm.batch)
        }
    }
}
