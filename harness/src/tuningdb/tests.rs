use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::merge::{Merger, OnConflict};
use super::*;

pub const KEY: &str = "64-56-56-1x1-64-56-56-32-0x0-1x1-1x1-0-NCHW-FP32-F";
pub const PERF_KEY: &str = "2x64x56x56x1x1x1x1x64x32x0x0x0x1x1x0x1x1x0x0x1xNCHWxFP32xF";

/// A find-db record of these solvers and times.
pub fn timed(entries: &[(&str, f64)]) -> String {
    let entry = |(solver, ms): &(&str, f64)| format!("{solver}:{ms},0,miopenConvolutionFwdAlgoDirect");
    entries.iter().map(entry).collect::<Vec<_>>().join(";")
}

pub fn key(batch: u32) -> String {
    KEY.replace("-32-", &format!("-{batch}-"))
}

pub fn seeded() -> Config {
    Config { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

fn find_db(rows: &[(u32, &[(&str, f64)])]) -> TextDb {
    TextDb::new(text_of(rows.iter().map(|(batch, entries)| (key(*batch), timed(entries)))), "")
}

#[test]
fn a_failed_measurement_wins_and_a_negative_time_comes_last() {
    let order = |entries: &[(&str, f64)]| record::ranked(&timed(entries)).iter().map(|e| e.solver).collect::<String>();
    assert_eq!(order(&[("A", -1.0), ("B", 2.0), ("C", 0.0), ("D", 2.0), ("E", 1.0)]), "CEBDA");
    assert_eq!(order(&[("A", 1.0), ("B", f64::NAN)]), "BA");
}

#[test]
fn entries_keyed_by_algorithm_read_like_the_others() {
    let old = "miopenConvolutionFwdAlgoDirect:Wino<7-3>,0.50,8,miopenConvolutionFwdAlgoDirect,not used";
    assert_eq!(record::keyed_by_solver(old), "Wino<7-3>:0.50,8,miopenConvolutionFwdAlgoDirect");
    assert_eq!(record::first(old), record::first(&record::keyed_by_solver(old)));
}

#[test]
fn keys_of_every_form_are_known_and_near_misses_are_not() {
    let volume = "192-2-36-208-1x1x1-384-2-36-208-1-0x0x0-1x1x1-1x1x1-0-NDHWC-NDHWC-NDHWC-BF16-W_g2_cxTF32";
    assert!(keys::is_find_key(KEY) && keys::is_find_key(volume));
    for bad in [&KEY[3..], &KEY[2..], &KEY[..KEY.len() - 1], &format!("{KEY} "), &KEY.replace("-32-", "--"), PERF_KEY] {
        assert!(!keys::is_find_key(bad), "{bad}");
    }
    assert!([KEY, PERF_KEY, "2x8x3x4x4x1x1x0x0xNCHWxTrnxFP32x1"].into_iter().all(keys::is_perf_key));
    assert!(!keys::is_perf_key(&PERF_KEY[2..]));
}

#[test]
fn check_names_the_line_of_each_flaw() {
    let mut db = find_db(&[(1, &[("A", 1.0)]), (2, &[("A", 1.0), ("B", 0.0)]), (1, &[("B", 2.0)])]);
    db.text +=
        &format!("\nno sign\n{}=A:fast,0,miopenConvolutionFwdAlgoFFT\n{}=A:1,0,miopenConvolutionFwd", key(3), key(4));
    let checked = check::check(&db, &[]);
    let lines: Vec<_> = checked.errors.iter().filter_map(|error| error.line).collect();
    assert_eq!(lines, [2, 3, 5, 6, 7]);
    let expected = check::Counts { keys: 2, entries: 3, malformed_lines: 3, duplicate_keys: 1, zero_times: 1 };
    assert_eq!(checked.counts, expected);
    assert_eq!(check::without_malformed(db).0.lines().count(), 3);
}

#[test]
fn diff_counts_each_kind_of_change() {
    let old =
        find_db(&[(1, &[("A", 1.0)]), (2, &[("A", 1.0)]), (3, &[("A", 1.0)]), (4, &[("A", 0.0)]), (5, &[("A", 1.0)])]);
    let new =
        find_db(&[(1, &[("A", 1.0)]), (2, &[("B", 4.0)]), (3, &[("A", 0.25)]), (4, &[("A", 1.0)]), (6, &[("A", 1.0)])]);
    let d = diff::diff(Kind::Find, &old.index(), &new.index(), 0.05);
    assert_eq!([d.added, d.removed, d.same, d.changed, d.other_solver], [1, 1, 1, 3, 1]);
    assert_eq!((d.slower, d.twice_slower, d.faster, d.worst_ratio, d.geometric_mean), (1, 1, 1, Some(4.0), Some(1.0)));
    assert_eq!(d.keys[0].key, key(2));
}

#[test]
fn each_policy_settles_a_conflict_its_way() {
    let first = find_db(&[(1, &[("A", 1.0)]), (2, &[("A", 0.0)])]);
    let second = find_db(&[(1, &[("B", 2.0)]), (2, &[("B", 2.0)]), (3, &[("B", 2.0)])]);
    let solvers = |policy, by_solver| {
        let merged = Merger::new(policy, Kind::Find)?.text(&first, &second, by_solver)?;
        let names = merged.rows().flat_map(|(_, text)| record::entries(text).map(|entry| entry.0));
        crate::error::Result::Ok(names.collect::<String>())
    };
    assert_eq!(solvers(OnConflict::First, false).unwrap(), "AAB");
    assert_eq!(solvers(OnConflict::Second, false).unwrap(), "BBB");
    assert_eq!(solvers(OnConflict::Faster, false).unwrap(), "ABB");
    assert_eq!(solvers(OnConflict::Fail, true).unwrap(), "ABABB");
    assert!(solvers(OnConflict::Fail, false).unwrap_err().cause.contains(&key(1)));
}

#[test]
fn a_perf_db_merges_and_overlays_solver_by_solver() {
    let db = |record: &str| TextDb::new(format!("{PERF_KEY}={record}\n"), "");
    let merged = Merger::new(OnConflict::Second, Kind::Perf).unwrap().text(&db("A:1;B:x: 2"), &db("B:y: 3;C:4"), false);
    assert_eq!(merged.unwrap(), db("A:1;B:y: 3;C:4"));
    let top = Rows { perf: db("B:3").to_map(), ..Rows::default() };
    assert_eq!(overlay_text(&db("A:1;B:2"), &top), db("B:3;A:1").text);
}

#[test]
fn old_perf_keys_upgrade_unless_two_clash() {
    let twin = KEY.replacen("-64-56-56-32", "-64-57-57-32", 1);
    let upgrade =
        |second: &str| TextDb::new(format!("{KEY}=A:1\n{twin}={second}\n"), "gfx906_60.cd.pdb.txt").upgraded();
    assert_eq!(upgrade("A:1;B:2").unwrap().text, format!("{PERF_KEY}=A:1;B:2\n"));
    assert!(upgrade("A:2").is_err());
}

#[test]
fn standings_show_leads_and_the_naive_solver() {
    let naive = "ConvDirectNaiveConvFwd";
    let db = find_db(&[
        (1, &[("A", 1.0), (naive, 2.0)]),
        (2, &[(naive, 4.0), ("A", 1.0)]),
        (3, &[(naive, 9.0), ("A", 0.0)]),
    ]);
    let all = solvers::standings(db.rows());
    assert_eq!((all.solvers[0].wins, all.solvers[0].median_lead), (2, Some(3.0)));
    assert_eq!(all.solvers[0].wins_by_class[0].class, "1x1 NCHW FP32 F");
    assert_eq!((all.naive.len(), &all.naive[0].key, all.solvers[1].unopposed), (1, &key(3), 1));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn entries_survive_printing(solver in "[A-Z][a-z<>0-9-]{0,20}", ms in 1e-9..1e9, workspace: u64) {
        let entry = record::Timed { solver: &solver, ms, workspace, algorithm: "miopenConvolutionBwdDataAlgoGEMM" };
        let text = entry.to_string();
        prop_assert_eq!(record::first(&text), Some(entry));
    }

    #[test]
    fn damage_never_panics_and_what_is_kept_is_sound(edits in prop::collection::vec((0..300usize, "[-=:;,x_0A\né]{0,2}"), 1..8)) {
        let sound = find_db(&[(1, &[("A", 1.0), ("B", 2.0)]), (2, &[("A", 1.0)])]);
        let mut pieces: Vec<String> = sound.text.chars().map(String::from).collect();
        for (at, text) in edits {
            pieces[at % sound.text.len()] = text;
        }
        for kind in [Kind::Find, Kind::Perf] {
            let damaged = TextDb { kind, text: pieces.concat() };
            let _ = (damaged.upgraded(), solvers::standings(damaged.rows()));
            let _ = diff::diff(kind, &sound.index(), &damaged.index(), 0.05);
            let merged = Merger::new(OnConflict::First, kind).unwrap().text(&damaged, &sound, true).unwrap();
            prop_assert!(sound.rows().all(|(key, _)| merged.index().contains_key(key)));
            prop_assert_eq!(check::check(&check::without_malformed(damaged).0, &[]).counts.malformed_lines, 0);
        }
    }
}
