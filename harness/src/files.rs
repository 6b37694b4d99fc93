//! Every user's file is read here and every result is written here, so that compression, encodings,
//! line endings, size limits and atomic replacement are each handled once.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::bunzip::Bunzip;
use crate::error::{Error, Result};

const MIB: u64 = 1 << 20;

/// How much one kind of file may hold once it is decompressed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub line_bytes: u64,
}

impl Limits {
    /// Suites and settings. The largest real suite has 60 kB.
    pub const CONFIG: Self = Self { bytes: 64 * MIB, line_bytes: MIB / 16 };
    /// Databases, baselines and result tables. The largest real find-db has 70 MB.
    pub const DATA: Self = Self { bytes: 1024 * MIB, line_bytes: MIB };
    /// Traces, logs and SQLite files, which are streamed and may be one long line.
    pub const STREAM: Self = Self { bytes: 16 * 1024 * MIB, line_bytes: u64::MAX };
}

/// The file's bytes, unpacked if they are gzip or bzip2, whatever the file is called.
pub fn open_bytes(path: &Path, limits: Limits) -> Result<impl BufRead + use<>> {
    let limits = Limits { line_bytes: u64::MAX, ..limits };
    Ok(BufReader::with_capacity(1 << 16, Limited::new(unpacked(path, limits)?, limits)))
}

/// The file as a stream of UTF-8: unpacked, without a byte-order mark, and converted if it is UTF-16.
/// Line endings and bytes that are not UTF-8 pass through.
pub fn open_text(path: &Path, limits: Limits) -> Result<impl BufRead + use<>> {
    let mut bytes = BufReader::new(unpacked(path, limits)?);
    let unmarked_utf16 = match bytes.fill_buf().map_err(|e| read_error(path, &e))? {
        [1..=127, 0, 1..=127, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0, 1..=127, 0, 1..=127, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(unmarked_utf16)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    Ok(BufReader::with_capacity(1 << 16, Limited::new(text, limits)))
}

/// The whole of a text file, with `\n` line endings. What is not Unicode is read as Windows-1252.
pub fn read_text(path: &Path, limits: Limits) -> Result<String> {
    let mut bytes = Vec::new();
    let mut reader = open_text(path, limits)?;
    loop {
        let chunk = reader.fill_buf().map_err(|e| read_error(path, &e))?;
        if chunk.is_empty() {
            break;
        }
        if memchr::memchr(0, chunk).is_some() {
            return Err(Error::input("this is not a text file: it holds NUL bytes")
                .in_file(path)
                .help("save it as UTF-8 text; a spreadsheet must be exported as CSV"));
        }
        bytes.extend_from_slice(chunk);
        let read = chunk.len();
        reader.consume(read);
    }
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|other| encoding_rs::WINDOWS_1252.decode_without_bom_handling(other.as_bytes()).0.into_owned());
    Ok(if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}

fn unpacked(path: &Path, limits: Limits) -> Result<Box<dyn Read>> {
    let file = File::open(path).map_err(|e| read_error(path, &e))?;
    // A pipe has no size.
    let size = file.metadata().map_or(0, |about| about.len());
    if size > limits.bytes {
        return Err(read_error(path, &too_large(limits)));
    }
    let mut file = BufReader::with_capacity(1 << 16, file);
    Ok(match file.fill_buf().map_err(|e| read_error(path, &e))? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] if (MIB / 4..64 * MIB).contains(&size) => {
            let mut packed = Vec::new();
            file.read_to_end(&mut packed).map_err(|e| read_error(path, &e))?;
            Box::new(Bunzip::new(packed))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        _ => Box::new(file),
    })
}

/// Whether there is such a file. A folder that may not be looked into is an error, and never a missing file.
pub fn exists(path: &Path) -> Result<bool> {
    path.try_exists().map_err(|e| read_error(path, &e))
}

/// Whether this user could write `path`, or create it and its folders. Nothing is written.
pub fn check_writable(path: &Path) -> Result<()> {
    let whole = std::path::absolute(path).map_err(|e| write_error(path, &e))?;
    let nearest = whole.ancestors().find(|it| it.exists()).unwrap_or(&whole);
    let probe = if nearest == whole && !nearest.is_dir() {
        File::options().append(true).open(nearest)
    } else {
        tempfile::tempfile_in(nearest)
    };
    probe.map(drop).map_err(|e| write_error(path, &e.kind().into()))
}

/// Why a user's file could not be read.
pub fn read_error(path: &Path, error: &io::Error) -> Error {
    let help = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => "check the path",
        io::ErrorKind::PermissionDenied => "give this user permission to read it",
        io::ErrorKind::IsADirectory => "name a file, not a folder",
        io::ErrorKind::FileTooLarge => "check that this is the right file, or split it",
        _ => "check that the file is complete and undamaged",
    };
    Error::input(format!("cannot read it: {error}")).in_file(path).help(help)
}

/// Why one of our files could not be written.
pub fn write_error(path: &Path, error: &io::Error) -> Error {
    let cause = format!("cannot write it: {error}");
    match error.kind() {
        io::ErrorKind::IsADirectory | io::ErrorKind::NotADirectory | io::ErrorKind::AlreadyExists => {
            Error::input(cause).help("check the path: a file stands where a folder is due, or the reverse")
        }
        _ => Error::machine(cause).help("check the free space and the permissions"),
    }
    .in_file(path)
}

fn too_large(limits: Limits) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the size limit of {} MiB", limits.bytes / MIB))
}

/// Fails the read that passes a limit.
struct Limited<R> {
    inner: R,
    limits: Limits,
    bytes: u64,
    lines: u64,
    line_bytes: u64,
}

impl<R> Limited<R> {
    fn new(inner: R, limits: Limits) -> Self {
        Self { inner, limits, bytes: 0, lines: 0, line_bytes: 0 }
    }

    fn extend_line(&mut self, bytes: usize) -> io::Result<()> {
        self.line_bytes += bytes as u64;
        if self.line_bytes <= self.limits.line_bytes {
            return Ok(());
        }
        let (line, most) = (self.lines + 1, self.limits.line_bytes / 1024);
        Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("line {line} is over the length limit of {most} KiB")))
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.bytes += read as u64;
        if self.bytes > self.limits.bytes {
            return Err(too_large(self.limits));
        }
        if self.limits.line_bytes < u64::MAX {
            let mut start = 0;
            for end in memchr::memchr2_iter(b'\n', b'\r', &buffer[..read]) {
                self.extend_line(end - start)?;
                self.lines += u64::from(buffer[end] == b'\n');
                (self.line_bytes, start) = (0, end + 1);
            }
            self.extend_line(read - start)?;
        }
        Ok(read)
    }
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|e| write_error(path, &e))
}

/// Creates a folder whose contents git ignores, whatever the repository's own `.gitignore` says.
pub fn create_ignored_dir(path: &Path) -> Result<()> {
    let ignore = path.join(".gitignore");
    if ignore.exists() { Ok(()) } else { write(&ignore, "*\n") }
}

/// Replaces `path` with `contents`, or leaves it as it was. Missing folders are created.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |out| out.write_all(contents.as_ref()))
}

/// As [`write`], for contents that are produced bit by bit.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_dir(folder)?;
    let attempt = || -> io::Result<()> {
        let fresh = tempfile::Builder::new()
            .prefix(".miogate-")
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let mut out = BufWriter::with_capacity(1 << 16, fresh.as_file());
        fill(&mut out)?;
        out.into_inner()?.sync_all()?;
        fresh.persist(path).map(drop).map_err(|e| e.error)
    };
    attempt().map_err(|e| write_error(path, &e))
}

/// Waits for an exclusive lock, which lasts until the result is dropped or the process dies.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path).map_err(|e| write_error(path, &e))?;
    file.lock().map_err(|e| write_error(path, &e))?;
    Ok(file)
}

/// As [`lock`], for a folder, which is created if need be. It leaves no lock file for git or an archive to pick up.
pub fn lock_dir(path: &Path) -> Result<File> {
    create_dir(path)?;
    let folder = File::open(path).map_err(|e| write_error(path, &e))?;
    // NFS locks only what is open for writing, which a folder cannot be.
    if folder.lock().is_ok() { Ok(folder) } else { lock(&path.join(".lock")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8], limits: Limits) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), bytes).unwrap();
        read_text(file.path(), limits)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(bytes).unwrap();
        packed.finish().unwrap()
    }

    #[test]
    fn every_way_of_saving_text_reads_the_same() {
        let little: Vec<u8> = "a é\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = "\u{feff}a é\nb\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
        let marked = [&[0xff, 0xfe], &little[..]].concat();
        let forms: [&[u8]; 7] =
            ["\u{feff}a é\nb\n".as_bytes(), b"a \xe9\rb\r", &little, &marked, &big, &gzip(&marked), b"a \xc3\xa9\nb\n"];
        for form in forms {
            assert_eq!(read(form, Limits::CONFIG).unwrap(), "a é\nb\n", "{form:?}");
        }
    }

    #[test]
    fn limits_apply_to_the_unpacked_text() {
        let small = Limits { bytes: MIB, line_bytes: 1024 };
        assert!(read(&gzip(&b"x\n".repeat(1 << 20)), small).unwrap_err().cause.contains("size limit of 1 MiB"));
        assert!(read(&[b"a\n".to_vec(), vec![b'x'; 2000]].concat(), small).unwrap_err().cause.contains("line 2 is"));
        assert!(read(b"PK\x03\x04\0\0\0\0", small).unwrap_err().cause.contains("not a text file"));
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kept");
        write(&path, "old").unwrap();
        let full = |out: &mut dyn Write| out.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into()));
        assert!(write_with(&path, full).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
