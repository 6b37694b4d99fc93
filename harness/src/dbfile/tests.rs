use std::fs;

use proptest::prelude::*;

use super::*;
use crate::tuningdb::Rows;
use crate::tuningdb::tests::{KEY, PERF_KEY, key, seeded, timed};

/// An unpacked kernel whose code is `abc`.
fn kernel(name: &str) -> Kernel {
    let hash = "900150983cd24fb0d6963f7d28e17f72".to_owned();
    Kernel { name: name.to_owned(), args: "-DX=1 -mcpu=gfx90a".to_owned(), hash, size: 0, blob: b"abc".to_vec() }
}

fn listing(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> = paths.map(|path| (name_of(&path), fs::read(&path).unwrap())).collect();
    all.sort();
    all
}

#[test]
fn a_system_folder_is_complete_and_the_same_every_time() {
    let folder = tempfile::tempdir().unwrap();
    let [installed, one, two] = ["installed", "one", "two"].map(|name| folder.path().join(name));
    let find = text_of([(key(1), timed(&[("A", 1.0)])), (KEY.to_owned(), timed(&[("A", 1.0)]))]);
    write(&installed.join("gfx90a6e.HIP.fdb.txt.bz2"), &Database::Text(TextDb::new(find, ""))).unwrap();
    write_perf_db(&installed.join("gfx90a6e.db"), [(PERF_KEY, "A:1;B:1")]).unwrap();
    write_kernels(&installed.join("gfx90a.kdb"), None, &[kernel("old.o")]).unwrap();
    files::write(&installed.join("gfx90a.tn.model"), "weights").unwrap();
    files::write(&two.join("gfx90a6e.db.txt"), "from an earlier export").unwrap();

    let rows =
        Rows { find: [(KEY.into(), timed(&[("B", 0.5)]))].into(), perf: [(PERF_KEY.into(), "B:2".into())].into() };
    let overlay = Overlay { rows: &rows, kernels: &[kernel("new.o")], perf_form: None };
    let written = write_system(Some(&installed), "gfx90a6e", overlay, &one).unwrap();
    assert_eq!(written, ["gfx90a6e.HIP.fdb.txt", "gfx90a6e.db", "gfx90a6e.kdb"]);
    let [find, perf] = read_system(&one, "gfx90a6e").unwrap();
    assert_eq!(find.text, text_of([(key(1), timed(&[("A", 1.0)])), (KEY.to_owned(), timed(&[("B", 0.5)]))]));
    assert_eq!(perf.text, format!("{PERF_KEY}=B:2;A:1\n"));
    assert_eq!(read_kernels(&one.join("gfx90a6e.kdb")).unwrap(), [kernel("new.o"), kernel("old.o")]);
    assert_eq!(fs::read_to_string(one.join("gfx90a.tn.model")).unwrap(), "weights");

    write_system(Some(&installed), "gfx90a6e", overlay, &two).unwrap();
    assert!(listing(&one) == listing(&two));
    assert!(write_system(Some(&installed), "gfx90a6e", overlay, &installed).is_err());
}

#[test]
fn a_kernel_that_miopen_would_throw_on_is_noticed() {
    assert_eq!(kernel_flaw(&kernel("a.o")), None);
    assert_eq!(kernel_flaw(&Kernel { blob: b"abd".to_vec(), ..kernel("a.o") }), Some("does not match its MD5"));
    assert!(kernel_flaw(&Kernel { size: 3, ..kernel("a.o") }).is_some());
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 12, ..seeded() })]

    #[test]
    fn a_perf_db_survives_every_form(params in prop::collection::vec("[ -:<-~é]{0,40}", 1..4), form in 0..4usize) {
        let rows = params.iter().enumerate().map(|(at, params)| {
            (PERF_KEY.replace("x32x", &format!("x{at}x")), format!("Z:{params};A<1-2>:7"))
        });
        let database = Database::Text(TextDb::new(text_of(rows), ""));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(["a.db", "a.udb.gz", "a.db.bz2", "a.db.txt.bz2"][form]);
        write(&path, &database).unwrap();
        prop_assert_eq!(read(&path).unwrap(), database);
    }

    #[test]
    fn a_damaged_sqlite_file_never_panics(at in 16..12_000usize, cut: bool) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.kdb");
        write_kernels(&path, None, &[kernel("a.o")]).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        if cut { bytes.truncate(at) } else { bytes[at..at + 64].fill(0xff) }
        fs::write(&path, bytes).unwrap();
        prop_assert!(read(&path).err().is_none_or(|error| error.file.is_some() && error.help.is_some()));
    }
}
