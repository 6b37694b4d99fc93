//! Contents of any size, named by their SHA-256 and so stored once.

use super::sql::{Sql, damaged};
use crate::digest::sha256;
use crate::error::Result;

pub const STEPS: &[&str] = &["CREATE TABLE miogate_blobs (
    digest {name} NOT NULL, piece BIGINT NOT NULL, bytes {bytes} NOT NULL, PRIMARY KEY (digest, piece)) {table}"];

/// Well under the smallest `max_allowed_packet` that a server has by default, 4 MiB.
const PIECE_BYTES: usize = 1 << 20;

impl Sql<'_> {
    /// Returns the digest that [`Self::blob`] finds the contents by.
    pub fn put_blob(&mut self, contents: &[u8]) -> Result<String> {
        let digest = sha256(contents);
        if self.row("SELECT 1 FROM miogate_blobs WHERE digest = ? AND piece = 0", &[&digest])?.is_none() {
            for (bytes, piece) in contents.chunks(PIECE_BYTES).zip(0u32..) {
                let insert = "INSERT INTO miogate_blobs (digest, piece, bytes) VALUES (?, ?, ?)";
                self.execute(insert, &[&digest, &piece, &bytes])?;
            }
        }
        Ok(digest)
    }

    pub fn blob(&mut self, digest: &str) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        for row in self.rows("SELECT bytes FROM miogate_blobs WHERE digest = ? ORDER BY piece", &[&digest])? {
            contents.append(&mut row.get(0)?);
        }
        if sha256(&contents) == digest { Ok(contents) } else { Err(damaged(format!("blob {digest} has changed"))) }
    }
}
