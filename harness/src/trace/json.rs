//! Walks a JSON document of any size with one small value in memory at a time.
//! This file only finds where values end; serde_json parses them.

use std::borrow::Cow;
use std::io::BufRead;

use serde::Deserialize;

use crate::error::{Error, Result};

/// The deepest nesting within a value. Real traces reach 7.
const DEEPEST: usize = 100;
/// The largest event or record. Real ones stay under 100 kB.
const LARGEST: usize = 16 << 20;

pub struct Stream<R> {
    text: R,
    line: usize,
    held: Vec<u8>,
}

/// How far a value has been scanned, kept from one buffer to the next.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Scan {
    /// How many of these bytes the value still takes, if it ends among them.
    fn end_in(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        let mut at = 0;
        while at < bytes.len() {
            if std::mem::take(&mut self.escaped) {
                at += 1;
            } else if self.in_string {
                let Some(offset) = memchr::memchr2(b'"', b'\\', &bytes[at..]) else { break };
                self.escaped = bytes[at + offset] == b'\\';
                self.in_string = self.escaped;
                at += offset + 1;
                if !self.in_string && self.depth == 0 {
                    return Ok(Some(at));
                }
            } else {
                match bytes[at] {
                    b'"' => self.in_string = true,
                    b'{' | b'[' if self.depth == DEEPEST => return Err(too_deep()),
                    b'{' | b'[' => self.depth += 1,
                    b',' | b'}' | b']' if self.depth == 0 => return Ok(Some(at)),
                    b'}' | b']' if self.depth == 1 => return Ok(Some(at + 1)),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
                at += 1;
            }
        }
        Ok(None)
    }
}

impl<R: BufRead> Stream<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: 1, held: Vec::new() }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let bytes = self.text.fill_buf().map_err(Error::unreadable)?;
            let blank = bytes.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if blank == 0 {
                return Ok(bytes.first().copied());
            }
            self.line += newlines(&bytes[..blank]);
            self.text.consume(blank);
        }
    }

    fn take(&mut self, mark: u8) -> Result<bool> {
        let found = self.peek()? == Some(mark);
        self.text.consume(usize::from(found));
        Ok(found)
    }

    fn expect(&mut self, mark: u8) -> Result<()> {
        if self.take(mark)? {
            return Ok(());
        }
        let error = self.peek()?.map_or_else(cut_short, |_| damaged(format!("expected `{}`", char::from(mark))));
        Err(error.at_line(self.line))
    }

    fn items(&mut self, [open, close]: [u8; 2], mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        // Checking before each item also admits the trailing comma that some profilers write.
        while !self.take(close)? {
            item(self)?;
            if !self.take(b',')? {
                return self.expect(close);
            }
        }
        Ok(())
    }

    /// Calls `element` at each element, which it must consume.
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.items(*b"[]", element)
    }

    /// Calls `member` with each key, at its value, which it must consume.
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.items(*b"{}", |stream| {
            let key: String = stream.value(|text| parse(text))?;
            stream.expect(b':')?;
            member(stream, &key)
        })
    }

    /// Hands the text of the next value to `read`, whose errors get the value's first line.
    pub fn value<T>(&mut self, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let line = self.advance(true)?;
        // Profilers copy names as they are, so a trace can hold bytes that are not UTF-8.
        let text = str::from_utf8(&self.held).map_or_else(|_| String::from_utf8_lossy(&self.held), Cow::Borrowed);
        read(&text).map_err(|error| error.at_line(line))
    }

    /// Passes over the next value, however large.
    pub fn skip(&mut self) -> Result<()> {
        self.advance(false).map(drop)
    }

    /// Moves past one value and returns the line that it starts on.
    fn advance(&mut self, hold: bool) -> Result<usize> {
        self.peek()?;
        let (first_line, mut scan) = (self.line, Scan::default());
        self.held.clear();
        loop {
            let bytes = self.text.fill_buf().map_err(Error::unreadable)?;
            if bytes.is_empty() {
                return Err(cut_short().at_line(self.line));
            }
            let end = scan.end_in(bytes).map_err(|error| error.at_line(first_line))?;
            let part = &bytes[..end.unwrap_or(bytes.len())];
            self.line += newlines(part);
            if hold {
                self.held.extend_from_slice(part);
            }
            if self.held.len() > LARGEST {
                return Err(too_large().at_line(first_line));
            }
            let length = part.len();
            self.text.consume(length);
            if end.is_some() {
                return Ok(first_line);
            }
        }
    }

    /// Checks that nothing follows. Reading to the end is also what checks a gzip file's checksum.
    pub fn end(&mut self) -> Result<()> {
        self.peek()?.map_or(Ok(()), |_| Err(damaged("more text follows its end").at_line(self.line)))
    }
}

fn newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        // serde's position counts from the start of this value, not of the file, and it quotes values whole.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        damaged(cause.chars().take(200).collect::<String>())
    })
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("the trace is damaged: {cause}")).help("export it from the profiler again")
}

fn cut_short() -> Error {
    Error::input("the trace is cut short")
        .help("the profiler writes it on exit: let the program finish, or copy it again")
}

fn too_deep() -> Error {
    Error::input(format!("a value is over the nesting limit of {DEEPEST} levels")).help("check that this is a trace")
}

fn too_large() -> Error {
    Error::input(format!("one record is over the size limit of {} MiB", LARGEST >> 20))
        .help("look for a quote or a bracket that is not closed")
}
