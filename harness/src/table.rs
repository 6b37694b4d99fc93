//! CSV as spreadsheets save it: any of three delimiters, title rows, empty rows, other letter case
//! in the header, and decimal commas.

use std::borrow::Cow;
use std::io::BufRead;

use crate::error::{Error, Result, quoted};

/// How many title rows may stand above the header.
const TITLE_ROWS: usize = 20;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

pub struct Table<R> {
    reader: csv::Reader<R>,
    columns: Vec<String>,
    delimiter: u8,
    header_line: usize,
    record: csv::ByteRecord,
}

pub struct Row<'a> {
    pub line: usize,
    columns: &'a [String],
    delimiter: u8,
    record: &'a csv::ByteRecord,
}

impl<R: BufRead> Table<R> {
    /// Finds the header, which is the first row that has all the `required` columns.
    pub fn open(mut text: R, required: &[&str]) -> Result<Self> {
        for header_line in 1..=TITLE_ROWS {
            let line = next_line(&mut text)?;
            for delimiter in DELIMITERS {
                let columns: Vec<String> = line.split(char::from(delimiter)).map(column_name).collect();
                if required.iter().all(|name| columns.contains(&column_name(name))) {
                    let reader = csv::ReaderBuilder::new()
                        .has_headers(false)
                        .flexible(true)
                        .delimiter(delimiter)
                        .from_reader(text);
                    return Ok(Self { reader, columns, delimiter, header_line, record: csv::ByteRecord::new() });
                }
            }
        }
        Err(Error::input(format!("no header row with the columns {}", required.join(", ")))
            .at_line(1)
            .help("check that this is the right file, and that its header is among the first 20 lines"))
    }

    /// The next row that is neither empty nor a repeat of the header.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        while self.reader.read_byte_record(&mut self.record).map_err(Error::unreadable)? {
            let mut filled = self.record.iter().enumerate().filter(|(_, cell)| !cell.trim_ascii().is_empty());
            let Some((last, _)) = filled.next_back() else { continue };
            let cells = self.record.iter().map(|cell| column_name(&String::from_utf8_lossy(cell)));
            if cells.eq(self.columns.iter().map(String::as_str)) {
                continue;
            }
            let line = self.header_line + self.record.position().map_or(0, |at| at.line() as usize);
            if last >= self.columns.len() {
                return Err(Error::input(format!("{} cells under a header of {}", last + 1, self.columns.len()))
                    .at_line(line)
                    .help("quote the cells that hold the delimiter, such as numbers with a decimal comma"));
            }
            return Ok(Some(Row { line, columns: &self.columns, delimiter: self.delimiter, record: &self.record }));
        }
        Ok(None)
    }
}

impl Row<'_> {
    /// The cell without surrounding space; empty if the row or the table lacks it.
    pub fn text(&self, column: &str) -> Cow<'_, str> {
        let cell =
            self.columns.iter().position(|name| name.eq_ignore_ascii_case(column)).and_then(|i| self.record.get(i));
        match String::from_utf8_lossy(cell.unwrap_or_default()) {
            Cow::Borrowed(text) => Cow::Borrowed(text.trim()),
            Cow::Owned(text) => Cow::Owned(text.trim().to_owned()),
        }
    }

    /// The cell as a finite number, or `None` if it is empty.
    pub fn number(&self, column: &str) -> Result<Option<f64>> {
        let text = self.text(column);
        if text.is_empty() {
            return Ok(None);
        }
        let bad = |why: &str| {
            Error::input(format!("{column} is {}, which {why}", quoted(&text)))
                .at_line(self.line)
                .help("write a plain number, such as 1234.5")
        };
        let plain = match (text.rfind(','), text.rfind('.')) {
            (None, _) => text.to_string(),
            (Some(comma), Some(point)) if point > comma => text.replace(',', ""),
            (Some(comma), None) if self.delimiter != b';' && text.len() - comma == 4 && !text.starts_with("0,") => {
                return Err(bad("could have a decimal comma or a thousands separator"));
            }
            _ => text.replace('.', "").replace(',', "."),
        };
        plain.parse().ok().filter(|value: &f64| value.is_finite()).map(Some).ok_or_else(|| bad("is not a number"))
    }
}

/// One line, whichever of `\n` and `\r` ends it.
fn next_line(text: &mut impl BufRead) -> Result<String> {
    const LONGEST: usize = 1 << 16;
    let mut line = Vec::new();
    let mut take_if = |wanted: fn(u8) -> bool| -> Result<Option<u8>> {
        let byte = text.fill_buf().map_err(Error::unreadable)?.first().copied().filter(|&byte| wanted(byte));
        text.consume(usize::from(byte.is_some()));
        Ok(byte)
    };
    while let Some(byte) = take_if(|byte| byte != b'\r' && byte != b'\n')?.filter(|_| line.len() < LONGEST) {
        line.push(byte);
    }
    take_if(|byte| byte == b'\r')?;
    take_if(|byte| byte == b'\n')?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}

fn column_name(cell: &str) -> String {
    cell.trim_matches(|c: char| c == '"' || c == '\u{feff}' || c.is_whitespace())
        .to_lowercase()
        .replace([' ', '-'], "_")
}

/// Where the list separator is `;`, a spreadsheet starts a new cell at each one, whatever the quotes say.
pub fn text_cell(text: &str) -> String {
    text.split(';').map(inert).collect::<Vec<_>>().join(";")
}

/// Text for a cell, made so that no spreadsheet takes it for a formula.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(usize, String, Option<f64>)>> {
        let mut table = Table::open(text.as_bytes(), &["name", "k_time"])?;
        let mut rows = Vec::new();
        while let Some(row) = table.next_row()? {
            rows.push((row.line, row.text("name").into_owned(), row.number("k_time")?));
        }
        Ok(rows)
    }

    #[test]
    fn spreadsheet_forms_give_the_same_rows() {
        assert_eq!(read("name,k_time\na,1.5\n").unwrap(), [(2, "a".into(), Some(1.5))]);
        assert_eq!(read("Results;\r\n\"K Time\";NAME\r\n;\r\n1,500; a\r\n").unwrap()[0].2, Some(1.5));
        assert_eq!(read("name\tk_time\ra\t1.234,5\rname\tk_time\r").unwrap(), [(2, "a".into(), Some(1234.5))]);
    }

    #[test]
    fn doubtful_cells_are_errors_with_their_line() {
        assert_eq!(read("name,k_time\na,1\nb,\"1,234\"\n").unwrap_err().line, Some(3));
        assert!(read("name,k_time\na,1,5\n").unwrap_err().cause.contains("3 cells"));
        assert!(read("name,k_time\na,nan\n").unwrap_err().cause.contains("not a number"));
        assert!(read("a,b\n").unwrap_err().cause.contains("no header"));
    }

    #[test]
    fn damage_gives_finite_numbers_or_an_error_with_a_line() {
        for damaged in crate::damage::variants("Title\r\nname;k_time\r\n\"a;b\";1.234,5\r\n\r\nc;0,5\r\n") {
            match read(&damaged) {
                Ok(rows) => assert!(rows.iter().all(|(line, _, time)| *line > 1 && time.is_none_or(f64::is_finite))),
                Err(error) => assert!(error.line.is_some() && error.help.is_some(), "{error}"),
            }
        }
    }

    #[test]
    fn formulas_become_text() {
        assert_eq!([inert("=1+1"), inert(" @x"), inert("plain")], ["'=1+1", "' @x", "plain"]);
    }
}
