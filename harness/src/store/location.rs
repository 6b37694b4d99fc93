//! Where the store is. A password leaves this file only in the URL that goes to sqlx.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

const DEFAULT_FILE: &str = "store.sqlite";
const MYSQL_PORT: u16 = 3306;
const FORMS: &str = "write sqlite:PATH or mysql://USER:PASSWORD@HOST:PORT/DATABASE";
/// Host, database, user and password, as MITuna names them.
const TUNA: [&str; 4] = ["TUNA_DB_HOSTNAME", "TUNA_DB_NAME", "TUNA_DB_USER_NAME", "TUNA_DB_USER_PASSWORD"];

/// `Display` and `Debug` both leave the password out.
#[derive(Clone, PartialEq, Eq)]
pub struct Location(Place);

#[derive(Clone, PartialEq, Eq)]
enum Place {
    Default(PathBuf),
    File(PathBuf),
    Server(Server),
}

#[derive(Clone, PartialEq, Eq)]
struct Server {
    user: String,
    password: String,
    host: String,
    port: u16,
    database: String,
    /// The URL's query, as it was given.
    options: String,
}

impl Location {
    /// `db` if it is given, or else MITuna's variables if they are set, or else a file in the `state` folder.
    pub fn new(db: Option<&str>, state: &Path, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        if let Some(url) = db.map(str::trim).filter(|url| !url.is_empty()) {
            return place_of(url).map(Self);
        }
        match TUNA.map(|name| variable(name).filter(|value| !value.is_empty())) {
            [None, None, None, None] => Ok(Self(Place::Default(state.join(DEFAULT_FILE)))),
            [host, Some(database), Some(user), password] => {
                let (host, port) = address(host.as_deref().unwrap_or("localhost")).ok_or_else(|| {
                    Error::input("TUNA_DB_HOSTNAME is not a host name").help("write HOST or HOST:PORT")
                })?;
                let password = password.unwrap_or_default();
                Ok(Self(Place::Server(Server { user, password, host, port, database, options: String::new() })))
            }
            _ => Err(Error::input("only some of the TUNA_DB_* variables are set")
                .help("set both TUNA_DB_NAME and TUNA_DB_USER_NAME, or unset them all, or name a store with --db")),
        }
    }

    /// Whether nobody named a store, so that other nodes cannot be expected to see this one.
    pub fn is_default(&self) -> bool {
        matches!(self.0, Place::Default(_))
    }

    /// The SQLite file, unless the store is on a server.
    pub fn file(&self) -> Option<&Path> {
        match &self.0 {
            Place::Default(file) | Place::File(file) => Some(file),
            Place::Server(_) => None,
        }
    }

    /// For sqlx alone: it holds the password.
    pub(super) fn url(&self) -> String {
        match &self.0 {
            Place::Default(file) | Place::File(file) => {
                // SQLite gives a meaning of its own to names that start with `file:` or `:`.
                format!("sqlite:{}?mode=rwc", encode(&Path::new(".").join(file).to_string_lossy()))
            }
            Place::Server(Server { user, password, host, port, database, options }) => {
                format!("mysql://{}:{}@{host}:{port}/{}?{options}", encode(user), encode(password), encode(database))
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Default(file) | Place::File(file) => write!(out, "sqlite:{}", file.display()),
            Place::Server(Server { user, host, port, database, options, .. }) => {
                write!(out, "mysql://{user}{}{host}:{port}/{database}", if user.is_empty() { "" } else { "@" })?;
                options.split('&').find(|it| it.starts_with("socket=")).map_or(Ok(()), |it| write!(out, "?{it}"))
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Location({self})")
    }
}

/// No error quotes the URL: in a malformed one, any part could be the password.
fn place_of(url: &str) -> Result<Place> {
    let malformed = |why: &str| Error::input(format!("the store's URL {why}")).help(FORMS);
    let (scheme, rest) = url.split_once(':').ok_or_else(|| malformed("has no scheme"))?;
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    // SQLAlchemy's URLs, which MITuna's users have at hand, name a client after a `+`.
    match scheme.split('+').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "sqlite" => match rest.split('?').next().unwrap_or_default() {
            "" | ":memory:" => Err(malformed("names no file")),
            file => Ok(Place::File(decode(file).into())),
        },
        "mysql" | "mariadb" => server_of(rest).map(Place::Server).map_err(malformed),
        _ => Err(malformed("names an engine other than SQLite, MySQL and MariaDB")),
    }
}

/// Splits at the last `@`, so that a password works whether or not its punctuation is percent-encoded.
fn server_of(url: &str) -> std::result::Result<Server, &'static str> {
    let (account, rest) = url.rsplit_once('@').unwrap_or(("", url));
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
    if user.contains('?') || password.contains("password=") || options.to_ascii_lowercase().contains("password") {
        return Err("has a password among its options");
    }
    let (host, database) = rest.split_once('/').filter(|(_, name)| !name.is_empty()).ok_or("names no database")?;
    let (host, port) = address(host).ok_or("has no valid host and port")?;
    let [user, password, database] = [user, password, database].map(decode);
    Ok(Server { user, password, host, port, database, options: options.to_owned() })
}

fn address(text: &str) -> Option<(String, u16)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (text, MYSQL_PORT),
    };
    let named = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let numbered = || host.strip_prefix('[')?.strip_suffix(']')?.parse::<std::net::Ipv6Addr>().ok();
    (named || numbered().is_some()).then(|| (host.to_owned(), port))
}

fn encode(text: &str) -> String {
    text.bytes().fold(String::new(), |mut encoded, byte| {
        let _ = match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => encoded.write_char(byte.into()),
            _ => write!(encoded, "%{byte:02X}"),
        };
        encoded
    })
}

/// A `%` that no two hex digits follow stands for itself.
fn decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let hex = piece.get(..2).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let byte = hex.and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(piece[if byte.is_some() { 2 } else { 0 }..].bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(db: Option<&str>, variables: &[(&str, &str)]) -> Result<Location> {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        Location::new(db, Path::new("state"), variable)
    }

    #[test]
    fn the_flag_beats_the_variables_and_they_beat_the_default() {
        let tuna = [("TUNA_DB_NAME", "tuna"), ("TUNA_DB_USER_NAME", "me"), ("TUNA_DB_USER_PASSWORD", "a@%41")];
        let [default, fleet, named] =
            [locate(None, &[]), locate(None, &tuna), locate(Some("sqlite:///a%20b?mode=rwc"), &tuna)]
                .map(Result::unwrap);
        assert_eq!(default.to_string(), "sqlite:state/store.sqlite");
        assert_eq!(fleet.to_string(), "mysql://me@localhost:3306/tuna");
        assert_eq!(fleet.url(), "mysql://me:a%40%2541@localhost:3306/tuna?");
        assert_eq!(named.file(), Some(Path::new("/a b")));
        assert!(default.is_default() && !fleet.is_default() && !named.is_default());
        assert!(locate(None, &tuna[1..]).unwrap_err().cause.contains("only some"));
    }

    #[test]
    fn any_password_survives_encoded_and_is_never_shown() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut junk =
                || (0..random.usize(..4)).map(|_| char::from(*random.choice(b"@:/?#%& \xe9[]=").unwrap())).collect();
            let [before, after]: [String; 2] = [junk(), junk()];
            let password = format!("{before}SECRET{after}");
            let url = format!("mysql://me:{}@[::1]:9/db?", encode(&password));
            assert_eq!(locate(Some(&url), &[]).unwrap().url(), url);
            for form in ["mysql://me:*@h/db", "mysql://me:*", "mysql://h:9/db?password=*", "pg://me:*@h/d", "me:*@h/d"]
            {
                let said = format!("{:?}", locate(Some(&form.replace('*', &password)), &[]));
                // With no host after it, a password that holds `@` and `/` is itself a host and a database.
                assert!(!said.contains("SECRET") || form.ends_with(":*") && password.contains('/'), "{said}");
            }
        }
    }
}
