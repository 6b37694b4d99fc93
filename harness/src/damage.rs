//! Seeded damage to a valid input, for the parsers' property tests.

use fastrand::Rng;

/// Text that tends to matter to a parser.
const PIECES: [&str; 24] = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    ",",
    ";",
    ":",
    "=",
    "-",
    "x",
    "\"",
    "'",
    "\\",
    "#",
    "0",
    "-1",
    "1e999",
    "nan",
    "2147483647",
    "18446744073709551616",
    "é",
    "\u{feff}",
    "\u{1f4a5}",
];

/// Copies of `valid`, each with a few spans replaced. `FUZZ_CASES` raises their number for a long search.
pub fn variants(valid: &str) -> impl Iterator<Item = String> {
    let cases = std::env::var("FUZZ_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(1000);
    (0..cases).map(move |seed| {
        let mut random = Rng::with_seed(seed);
        let mut text: Vec<char> = valid.chars().collect();
        for _ in 0..random.usize(1..4) {
            let mut span = |longest: usize| {
                let start = random.usize(..=text.len());
                start..text.len().min(start + random.usize(..longest))
            };
            let (place, copied) = (span(4), span(30));
            let piece = random.choice(PIECES).filter(|_| random.u8(..4) > 0);
            let piece: Vec<char> = piece.map_or(text[copied].to_vec(), |piece| piece.chars().collect());
            text.splice(place, piece);
        }
        text.into_iter().collect()
    })
}
