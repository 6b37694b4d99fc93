//! Results go to stdout and diagnostics to stderr. A reader that has gone away never stops the work.

use std::fmt::Display;
use std::io::{BufWriter, Write, stderr, stdout};

use serde::Serialize;

use crate::outcome::SCHEMA;

/// One line of results.
pub fn say(line: impl Display) {
    let _ = writeln!(stdout().lock(), "{line}");
}

/// One line of diagnostics.
pub fn note(line: impl Display) {
    let _ = writeln!(stderr().lock(), "{line}");
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn json(value: &impl Serialize) {
    let mut out = BufWriter::new(stdout().lock());
    let _ = serde_json::to_writer_pretty(&mut out, value).map(|()| writeln!(out));
}

/// A JSON object, with the version of its shape added.
pub fn fields(mut object: serde_json::Value) {
    object["schema"] = SCHEMA.into();
    json(&object);
}

/// Rows under a header, in aligned columns.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 1)));
    say(table.trim_fmt());
}
