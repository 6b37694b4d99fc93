//! `miogate tune status`, and the last words of `miogate tune`.

use serde_json::{Value, json};

use crate::cli::out;
use crate::cli::shared::Shared;
use crate::error::{Error, Exit, Result, quoted};
use crate::store::Store;
use crate::tuningdb::session::{Job, Session, State, count};
use crate::words;

/// List the sessions, or show each job of one with its state, solvers and error
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  miogate tune status
  miogate tune status --label rocm-7.1 --format json")]
pub struct Args {
    /// The same as --label
    #[arg(value_name = "NAME")]
    name: Option<String>,
    /// The session to show [default: all of them, and the jobs that failed]
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    let label = args.name.as_ref().or(args.label.as_ref());
    let mut found = Vec::new();
    if let Some(store) = Store::open_existing(&shared.store()?)? {
        for session in store.sessions()? {
            if label.is_none_or(|label| *label == session.label)
                && shared.target.as_ref().is_none_or(|t| *t == session.target)
            {
                found.push((store.jobs(&session)?, session));
            }
        }
    }
    if let (Some(label), []) = (label, &found[..]) {
        return Err(Error::input(format!("the store has no session {}", quoted(label)))
            .help("`miogate tune status` lists them"));
    }
    if shared.json() {
        let sessions: Vec<Value> = found.iter().map(|(jobs, session)| to_json(session, jobs)).collect();
        out::fields(json!({"sessions": sessions}));
    } else if found.is_empty() {
        out::say("no tuning session yet; start one with `miogate tune --label NAME`");
    }
    for (jobs, session) in found.iter().filter(|_| !shared.json()) {
        out::say(summary(session, jobs));
        let rocm = session.rocm.as_ref().map_or(String::new(), |rocm| format!(" on ROCm {rocm}"));
        out::say(format_args!(
            "  {}, with MIOpen {}{rocm}, started {}",
            session.mode.name(),
            session.miopen,
            words::day(session.created)
        ));
        list(jobs.iter().filter(|job| label.is_some() || job.result.state == State::Failed));
    }
    Ok(Exit::Success)
}

/// Says where the session stands after a run of it.
pub fn conclude(store: &Store, session: &Session, shared: &Shared) -> Result<Exit> {
    let jobs = store.jobs(session)?;
    if shared.json() {
        out::fields(json!({"sessions": [to_json(session, &jobs)]}));
    } else {
        out::say(summary(session, &jobs));
    }
    let label = shell_words::quote(&session.label);
    let advice = match State::ALL.map(|state| count(&jobs, state)) {
        [0, 0, 0, 0] => "nothing is missing, so there was nothing to tune".to_owned(),
        [0, 0, _, 0] => "none of these solvers applies to any problem; check their names".to_owned(),
        [(1..), ..] => "the same command resumes; with --partition, each share needs its own".to_owned(),
        [.., (1..)] => format!(
            "`miogate tune status --label {label}` shows the errors, and the same command tries those jobs again"
        ),
        _ => format!("next: miogate golden promote {label}"),
    };
    out::note(advice);
    Ok(if count(&jobs, State::Failed) > 0 { Exit::Refused } else { Exit::Success })
}

fn summary(session: &Session, jobs: &[Job]) -> String {
    let counts = State::ALL.map(|state| format!("{} {}", count(jobs, state), state.name().replace('_', " ")));
    format!("{} on {}: {} jobs; {}", session.label, session.target, jobs.len(), counts.join(", "))
}

fn list<'a>(jobs: impl Iterator<Item = &'a Job>) {
    let row = |Job { command, result, .. }: &Job| {
        let outcome = result.error.clone().unwrap_or_else(|| result.solvers.join(", "));
        vec![command.label(), result.state.name().to_owned(), format!("{:.1}", result.seconds), outcome]
    };
    let rows: Vec<_> = jobs.map(row).collect();
    if !rows.is_empty() {
        out::table(&["problem", "state", "seconds", "solvers that apply, fastest first, or the error"], rows);
    }
}

fn to_json(session: &Session, jobs: &[Job]) -> Value {
    let mut json = json!(session);
    json["counts"] = State::ALL.into_iter().map(|state| (state.name(), count(jobs, state))).collect();
    json["jobs"] = json!(jobs);
    for (at, job) in jobs.iter().enumerate() {
        json["jobs"][at]["key"] = json!(job.result.rows.find.keys().next().cloned().or_else(|| job.command.key()));
    }
    json
}
