//! Tuning sessions and their jobs. Every write can be repeated, so several nodes may work on one session.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::sql::{Sql, damaged};
use crate::error::Result;
use crate::tuningdb::session::{Job, JobResult, Session};

/// See [`super::schema`]. `about` and `result` hold JSON; `command` and `state` repeat parts of it for people's queries.
pub const STEPS: &[&str] = &[
    "CREATE TABLE miogate_sessions (
        target {name} NOT NULL, label {name} NOT NULL, created BIGINT NOT NULL, about {text} NOT NULL,
        PRIMARY KEY (target, label)) {table}",
    "CREATE TABLE miogate_jobs (
        target {name} NOT NULL, label {name} NOT NULL, job {name} NOT NULL, command {text} NOT NULL,
        cost_ms DOUBLE NOT NULL, configs {text} NOT NULL, state {name} NOT NULL, result {text} NOT NULL,
        PRIMARY KEY (target, label, job)) {table}",
];

impl Store {
    /// Starts the session, or resumes it if it matches, and adds the jobs that it lacks. Returns it as first recorded.
    pub fn open_session(&self, asked: &Session, jobs: &[Job]) -> Result<Session> {
        let Session { target, label, created, .. } = asked;
        self.write(|sql| {
            let held =
                sql.row("SELECT about FROM miogate_sessions WHERE target = ? AND label = ?", &[target, label])?;
            let session: Session = match held {
                Some(row) => from_json(&row.get::<String>(0)?)?,
                None => {
                    let insert = "INSERT INTO miogate_sessions (target, label, created, about) VALUES (?, ?, ?, ?)";
                    sql.execute(insert, &[target, label, created, &to_json(asked)])?;
                    asked.clone()
                }
            };
            session.check_resumed_by(asked)?;
            let held = sql.rows("SELECT job FROM miogate_jobs WHERE target = ? AND label = ?", &[target, label])?;
            let held = held.iter().map(|row| row.get(0)).collect::<Result<std::collections::BTreeSet<String>>>()?;
            jobs.iter().filter(|job| !held.contains(&job.id())).try_for_each(|job| insert_job(sql, &session, job))?;
            Ok(session)
        })
    }

    /// Oldest first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        let rows =
            self.read(|sql| sql.rows("SELECT about FROM miogate_sessions ORDER BY created, target, label", &[]))?;
        rows.iter().map(|row| from_json(&row.get::<String>(0)?)).collect()
    }

    /// Costliest first.
    pub fn jobs(&self, session: &Session) -> Result<Vec<Job>> {
        let select = "SELECT command, cost_ms, configs, result FROM miogate_jobs WHERE target = ? AND label = ?
                      ORDER BY cost_ms DESC, job";
        let rows = self.read(|sql| sql.rows(select, &[&session.target, &session.label]))?;
        let jobs = rows.iter().map(|row| {
            Ok(Job {
                command: row.get::<String>(0)?.parse().map_err(damaged)?,
                cost_ms: row.get(1)?,
                configs: from_json(&row.get::<String>(2)?)?,
                result: from_json(&row.get::<String>(3)?)?,
            })
        });
        jobs.collect()
    }

    /// Records a job's result with its kernel db, and returns whether it did: a finished job keeps its first result.
    pub fn finish_job(&self, session: &Session, id: &str, result: &JobResult, kernels: Option<&[u8]>) -> Result<bool> {
        self.write(|sql| {
            let result = JobResult { kernels: kernels.map(|bytes| sql.put_blob(bytes)).transpose()?, ..result.clone() };
            let update = "UPDATE miogate_jobs SET state = ?, result = ?
                          WHERE target = ? AND label = ? AND job = ? AND state IN ('pending', 'failed')";
            Ok(sql.execute(update, &[&result.state.name(), &to_json(&result), &session.target, &session.label, &id])?
                > 0)
        })
    }
}

fn insert_job(sql: &mut Sql<'_>, Session { target, label, .. }: &Session, job: &Job) -> Result<()> {
    let insert = "INSERT INTO miogate_jobs (target, label, job, command, cost_ms, configs, state, result)
                  VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
    let (command, configs, result) = (job.command.to_string(), to_json(&job.configs), to_json(&job.result));
    let (cost_ms, state) = (job.cost_ms.min(f64::MAX), job.result.state.name());
    sql.execute(insert, &[target, label, &job.id(), &command, &cost_ms, &configs, &state, &result]).map(drop)
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::scratch::{Scratch, on_both_engines};
    use crate::tuningdb::Rows;
    use crate::tuningdb::session::{Mode, State};

    fn job(batch: u32) -> Job {
        let command = format!("conv -n {batch} -F 1").parse().unwrap();
        Job { command, configs: Vec::new(), cost_ms: batch.into(), result: JobResult::default() }
    }

    fn a_session_resumes_and_keeps_each_jobs_first_success(scratch: &Scratch) {
        let store = scratch.open();
        let session = Session { label: "it's 5%; é".into(), target: "t".into(), created: 1, ..Session::default() };
        store.open_session(&session, &[job(1), job(2)]).unwrap();
        let done = JobResult::done(Rows { find: [("k".into(), "v".into())].into(), ..Rows::default() });
        assert!(store.finish_job(&session, &job(1).id(), &JobResult::failed("crashed"), None).unwrap());
        assert!(store.finish_job(&session, &job(1).id(), &done, Some(b"kernels")).unwrap());
        assert!(!store.finish_job(&session, &job(1).id(), &JobResult::failed("late"), None).unwrap());

        assert_eq!(store.open_session(&Session { created: 2, ..session.clone() }, &[job(1), job(3)]).unwrap(), session);
        let jobs = store.jobs(&session).unwrap();
        let states: Vec<_> = jobs.iter().map(|job| (job.cost_ms, job.result.state)).collect();
        assert_eq!(states, [(3.0, State::Pending), (2.0, State::Pending), (1.0, State::Done)]);
        assert_eq!(jobs[2].result.rows, done.rows);
        assert_eq!(store.kernel_db(jobs[2].result.kernels.as_ref().unwrap()).unwrap().unwrap(), b"kernels");

        let other_mode = Session { mode: Mode::Find, ..session.clone() };
        assert!(store.open_session(&other_mode, &[job(4)]).unwrap_err().cause.contains("mode search, not mode find"));
        store.open_session(&Session { label: "IT'S 5%; é".into(), ..other_mode }, &[]).unwrap();
        assert_eq!((store.sessions().unwrap().len(), store.jobs(&session).unwrap().len()), (2, 3));
    }

    on_both_engines!(a_session_resumes_and_keeps_each_jobs_first_success);
}
