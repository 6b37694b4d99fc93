//! Times in whole nanoseconds. Timestamps pass 2^53, so a float would round away short kernels.

use crate::error::{Error, Result, quoted};

/// Wide enough that no sum or difference of checked timestamps overflows.
pub type Nanos = i128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
}

impl Span {
    pub fn new(start: Nanos, end: Nanos) -> Result<Self> {
        if start.abs().max(end.abs()) > Nanos::from(u64::MAX) {
            return Err(
                Error::input("a time overflows 64 bits of nanoseconds").help("check that the file is undamaged")
            );
        }
        if end < start {
            return Err(Error::input(format!("an event ends {} ns before it starts", start - end))
                .help("capture the trace again, or remove this event"));
        }
        Ok(Self { start, end })
    }

    pub fn length(self) -> Nanos {
        self.end - self.start
    }
}

pub fn millis(nanos: Nanos) -> f64 {
    nanos as f64 / 1e6
}

/// A JSON number of microseconds, quoted or not.
pub fn from_micros(text: &str) -> Result<Nanos> {
    let number = text.trim_matches('"');
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let exact = || {
        let whole = Nanos::from(whole.parse::<u64>().ok()?);
        fraction.bytes().all(|digit| digit.is_ascii_digit()).then_some(())?;
        let digits = fraction.bytes().chain(*b"0000").take(4);
        let tenths = digits.fold(0, |sum, digit| sum * 10 + Nanos::from(digit - b'0'));
        Some(whole * 1000 + (tenths + 5) / 10)
    };
    let rounded =
        || number.parse().ok().filter(|micros: &f64| micros.abs() < 1e20).map(|us| (us * 1e3).round() as Nanos);
    exact().or_else(rounded).ok_or_else(|| {
        Error::input(format!("{} is not a time in microseconds", quoted(text))).help("check that the file is undamaged")
    })
}

/// A CSV cell of nanoseconds, which a spreadsheet may have given thousands separators or zero decimals.
pub fn from_cell(column: &str, cell: &str) -> Result<Nanos> {
    let groups: Vec<&str> = cell.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let whole = match &groups[..] {
        [whole @ .., "0" | "00"] if !whole.is_empty() => whole,
        all => all,
    };
    let grouped = whole.len() == 1 || (1..=3).contains(&whole[0].len()) && whole[1..].iter().all(|g| g.len() == 3);
    let plain = whole.concat().parse::<u64>().ok().filter(|_| grouped);
    plain.or_else(|| scientific(cell)).map(Nanos::from).ok_or_else(|| {
        let shown = quoted(cell);
        if cell.contains(['e', 'E']) && cell.replace(',', ".").parse::<f64>().is_ok() {
            Error::input(format!("{column} is {shown}: a spreadsheet has rounded it to scientific notation"))
                .help("use the file as rocprofv3 wrote it, or import the timestamp columns as text")
        } else {
            Error::input(format!("{column} is {shown}, which is not a whole number of nanoseconds within 64 bits"))
                .help("use the file as rocprofv3 wrote it")
        }
    })
}

/// Scientific notation that still has every digit, as `1.234E+3` has.
fn scientific(cell: &str) -> Option<u64> {
    let (mantissa, exponent) = cell.split_once(['e', 'E'])?;
    let (whole, fraction) = mantissa.split_once(['.', ','])?;
    (exponent.parse() == Ok(fraction.len())).then(|| [whole, fraction].concat().parse().ok())?
}
