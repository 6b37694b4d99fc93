use super::*;

const FROZEN: &str = include_str!("../../../tests/frozen/journal-1.jsonl");

fn folded(text: &str) -> Result<Option<(Tally, u64)>> {
    fold(text.split_inclusive('\n').map(|line| Ok(line.into())))
}

#[test]
fn a_journal_cut_anywhere_keeps_its_whole_lines_and_is_never_green() {
    for cut in (0..FROZEN.len()).step_by(97) {
        let Some((tally, bytes)) = folded(&FROZEN[..cut]).unwrap() else { continue };
        assert_eq!(bytes as usize, FROZEN[..cut].rfind('\n').unwrap() + 1);
        assert_ne!(report(&mut [tally]).status, crate::outcome::Status::Green);
    }
}

#[test]
fn a_damaged_journal_is_refused_or_reported() {
    for damaged in crate::damage::variants(FROZEN) {
        match folded(&damaged) {
            Ok(read) => read.into_iter().for_each(|(mut tally, _)| {
                assert!(!report(std::slice::from_mut(&mut tally)).headline.is_empty());
                assert_eq!(evidence(&tally).problems.len(), tally.samples.len());
            }),
            Err(error) => assert!(error.help.is_some(), "{error}"),
        }
    }
}
