//! The one error type. An error knows its exit code, its place, its cause and its remedy.

use std::fmt::{self, Display};
use std::path::Path;

pub type Result<T> = std::result::Result<T, Error>;

/// The documented exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Nothing regressed.
    Success = 0,
    /// The gate says no.
    Refused = 1,
    /// Bad usage or input, or nothing selected.
    Usage = 2,
    /// The machine or a service failed. The only code that CI retries.
    Machine = 3,
    /// The gate could not see: too much is inconclusive, or time ran out.
    Blind = 4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub exit: Exit,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub cause: String,
    pub help: Option<String>,
}

impl Error {
    fn new(exit: Exit, cause: impl Display) -> Self {
        Self { exit, file: None, line: None, cause: cause.to_string(), help: None }
    }

    /// Something that the user gave us is wrong.
    pub fn input(cause: impl Display) -> Self {
        Self::new(Exit::Usage, cause)
    }

    /// The machine or a service failed, so trying again may help.
    pub fn machine(cause: impl Display) -> Self {
        Self::new(Exit::Machine, cause)
    }

    /// The request is well formed, and the gate says no.
    pub fn refused(cause: impl Display) -> Self {
        Self::new(Exit::Refused, cause)
    }

    /// Stored data of a format that only a later release knows.
    pub fn too_new(what: &str, found: impl Display, known: impl Display) -> Self {
        Self::input(format!("this {what} has format {found}, and this miogate reads formats up to {known}"))
            .help("it was written by a newer miogate; upgrade this one")
    }

    /// A read that failed part-way, for a caller that does not know the file's name.
    pub fn unreadable(cause: impl Display) -> Self {
        Self::input(format!("cannot read it: {cause}")).help("check that the file is complete and undamaged")
    }

    pub fn help(mut self, remedy: impl Display) -> Self {
        self.help = Some(remedy.to_string());
        self
    }

    /// Names the line, unless an inner layer already did.
    pub fn at_line(mut self, line: usize) -> Self {
        self.line.get_or_insert(line);
        self
    }

    /// Names the file, unless an inner layer already did.
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.file.get_or_insert_with(|| path.as_ref().display().to_string());
        self
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, "{file}:{line}: ")?,
            (Some(file), None) => write!(out, "{file}: ")?,
            (None, Some(line)) => write!(out, "line {line}: ")?,
            (None, None) => {}
        }
        out.write_str(&self.cause)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(out, "\n  help: {help}"))
    }
}

impl std::error::Error for Error {}

/// Someone else's text, cut short and without control characters, to quote in a message.
pub fn quoted(text: &str) -> String {
    quoted_up_to(text, 80)
}

pub fn quoted_up_to(text: &str, characters: usize) -> String {
    let shown: String = text.chars().take(characters).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(characters).is_some() { "..." } else { "" })
}
