//! Golden versions. Each is written whole, with its evidence, in one transaction, and never changed.

use std::io::{Read, Write};

use super::Store;
use super::sessions::{from_json, to_json};
use super::sql::{Sql, damaged};
use crate::error::{Error, Result};
use crate::tuningdb::golden::{About, Golden};

/// See [`super::schema`]. `about` holds JSON; `contents` and `evidence` name blobs of gzipped JSON.
pub const STEPS: &[&str] = &["CREATE TABLE miogate_golden (
    target {name} NOT NULL, version BIGINT NOT NULL, about {text} NOT NULL, contents {name} NOT NULL, evidence {name},
    PRIMARY KEY (target, version)) {table}"];

impl Store {
    /// Every target's versions, oldest first.
    pub fn golden_versions(&self) -> Result<Vec<About>> {
        let rows = self.read(|sql| sql.rows("SELECT about FROM miogate_golden ORDER BY target, version", &[]))?;
        rows.iter().map(|row| from_json(&row.get::<String>(0)?)).collect()
    }

    pub fn golden(&self, target: &str, version: u32) -> Result<Option<Golden>> {
        let select = "SELECT contents FROM miogate_golden WHERE target = ? AND version = ?";
        self.unpacked(select, target, version)?.map(|json| Golden::from_json(&json)).transpose()
    }

    /// The JSON report of the promotion that made a version.
    pub fn golden_evidence(&self, target: &str, version: u32) -> Result<Option<Vec<u8>>> {
        self.unpacked("SELECT evidence FROM miogate_golden WHERE target = ? AND version = ?", target, version)
    }

    /// Adds a version, unless its number is taken or passed: of two that build on one version, the second is refused.
    /// `kernel_dbs` are the ones that it names and that no job has stored.
    pub fn add_golden(&self, golden: &Golden, evidence: Option<&[u8]>, kernel_dbs: &[Vec<u8>]) -> Result<()> {
        let About { target, version, .. } = &golden.about;
        let (contents, evidence) = (packed(&golden.to_json()), evidence.map(packed));
        self.write(|sql| {
            if let Some(newest) = newest_version(sql, target)?.filter(|newest| newest >= version) {
                return Err(Error::refused(format!(
                    "golden {newest} of {target} was written meanwhile, so nothing was changed"
                ))
                .help("retry: the same command builds on that version"));
            }
            kernel_dbs.iter().try_for_each(|bytes| sql.put_blob(bytes).map(drop))?;
            let (contents, evidence) =
                (sql.put_blob(&contents)?, evidence.map(|json| sql.put_blob(&json)).transpose()?);
            let insert =
                "INSERT INTO miogate_golden (target, version, about, contents, evidence) VALUES (?, ?, ?, ?, ?)";
            sql.execute(insert, &[target, version, &to_json(&golden.about), &contents, &evidence]).map(drop)
        })
    }

    /// A job's or an import's kernel db, unless it is in another store.
    pub fn kernel_db(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        self.read(|sql| {
            let held = sql.row("SELECT 1 FROM miogate_blobs WHERE digest = ? AND piece = 0", &[&digest])?;
            held.map(|_| sql.blob(digest)).transpose()
        })
    }

    fn unpacked(&self, select_digest: &'static str, target: &str, version: u32) -> Result<Option<Vec<u8>>> {
        let packed = self.read(|sql| {
            let digest = sql.row(select_digest, &[&target, &version])?.map(|row| row.get::<Option<String>>(0));
            digest.transpose()?.flatten().map(|digest| sql.blob(&digest)).transpose()
        })?;
        let unpack = |packed: Vec<u8>| {
            let mut json = Vec::new();
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut json).map(|_| json).map_err(damaged)
        };
        packed.map(unpack).transpose()
    }
}

fn newest_version(sql: &mut Sql<'_>, target: &str) -> Result<Option<u32>> {
    let select = "SELECT version FROM miogate_golden WHERE target = ? ORDER BY version DESC LIMIT 1";
    sql.row(select, &[&target])?.map(|row| row.get(0)).transpose()
}

fn packed(json: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    // Writing to memory cannot fail.
    packer.write_all(json).and_then(|()| packer.finish()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Exit;
    use crate::store::scratch::{Scratch, on_both_engines};

    fn after(base: &Golden, target: &str, source: &str) -> Golden {
        let mut next = base.successor(About { target: target.into(), source: source.into(), ..About::default() });
        next.rows.find.insert("key".into(), source.into());
        next
    }

    fn of_racing_promotions_one_wins_and_the_rest_must_retry(scratch: &Scratch) {
        let first = after(&Golden::default(), "t", "first");
        scratch.open().add_golden(&first, None, &[]).unwrap();
        let racers = ["a", "b", "c", "d"].map(|source| after(&first, "t", source));
        let results = std::thread::scope(|scope| {
            let add = |racer: &Golden| scratch.open().add_golden(racer, Some(racer.about.source.as_bytes()), &[]);
            racers.each_ref().map(|racer| scope.spawn(move || add(racer))).map(|thread| thread.join().unwrap())
        });
        let refused = results.iter().filter(|result| result.as_ref().is_err_and(|error| error.exit == Exit::Refused));
        assert_eq!(refused.count(), 3);
        let (store, winner) = (scratch.open(), &racers[results.iter().position(Result::is_ok).unwrap()]);
        assert_eq!(store.golden("t", 2).unwrap().as_ref(), Some(winner));
        assert_eq!(store.golden_evidence("t", 2).unwrap().unwrap(), winner.about.source.as_bytes());
        assert_eq!((store.golden("t", 1).unwrap(), store.golden_evidence("t", 1).unwrap()), (Some(first), None));
        store.add_golden(&after(&Golden::default(), "other", "own numbers"), None, &[]).unwrap();
        assert_eq!(store.golden_versions().unwrap().len(), 3);
    }

    on_both_engines!(of_racing_promotions_one_wins_and_the_rest_must_retry);
}
