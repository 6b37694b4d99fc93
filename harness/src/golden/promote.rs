//! The promotion: find what a session would change, time and verify it, check the suites, and write a version.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::contest::{self, Judged};
use super::evidence::{Evidence, KeyEvidence, Reason, Status};
use super::{Home, now, ship};
use crate::baseline::Baseline;
use crate::error::{Error, Exit, Result, quoted};
use crate::outcome::{self, Report, SCHEMA};
use crate::policy::Policy;
use crate::problem::{Problem, geometry_of_key};
use crate::run::{self, Events, Machine, Options, Reference, Selection, Tune, baselines};
use crate::store::Store;
use crate::suite::Suite;
use crate::tuningdb::change::{self, Group, Role};
use crate::tuningdb::golden::{About, Action, Golden, Kernels};
use crate::tuningdb::session::{self, Job, Session, State};
use crate::tuningdb::{Rows, TextDb, record};
use crate::{files, report};

pub const EVIDENCE: &str = "promotion.json";

pub struct Request<'a> {
    pub home: &'a Home,
    pub machine: &'a Machine,
    pub policy: &'a Policy,
    pub label: &'a str,
    /// The suites that must not regress.
    pub suites: &'a [Suite],
    /// The version that the user expects to build on.
    pub base: Option<Option<u32>>,
    pub allow_unfinished: bool,
    pub dry_run: bool,
    pub reason: Option<String>,
    /// For the evidence, and the run of the suites.
    pub folder: &'a Path,
}

pub fn promote(store: &Store, request: &Request, events: Events) -> Result<Evidence> {
    files::create_dir(request.folder)?;
    let baseline = baselines::load(&request.home.baselines, &request.machine.target)?;
    let (machine, left_out) = as_in_use(request.machine, baseline.as_ref());
    let (request, home, machine) =
        (&Request { machine: &machine, reason: request.reason.clone(), ..*request }, request.home, &machine);
    let base = home.newest(store, &machine.target)?;
    let mut evidence = Evidence {
        schema: SCHEMA,
        target: machine.target.clone(),
        label: request.label.to_owned(),
        parent: Some(base.about.version).filter(|version| *version > 0),
        environment: machine.environment(&machine.driver),
        notes: left_out.iter().map(|name| format!("{name} is not set while judging, since it is not in use")).collect(),
        ..Evidence::default()
    };
    if request.base.is_some_and(|asked| asked != evidence.parent) {
        return Err(Error::refused(format!(
            "the newest golden of {} is {}",
            machine.target,
            evidence.parent.map_or("none".to_owned(), |it| it.to_string())
        ))
        .help("a promotion builds on the newest version: retry without --golden"));
    }
    let (session, jobs) = finished_session(store, request, &mut evidence.notes)?;
    let rankings = baseline.as_ref().map(|baseline| baseline.tuned.clone()).unwrap_or_default();
    let (installed, groups) = changes(request, &base, &rankings, &jobs)?;

    let (judged, launches) = contest::hold(machine, request.policy, (&base.rows, &rankings), &groups, events)?;
    (evidence.keys, evidence.launches) = (judged.iter().map(|key| key.evidence.clone()).collect(), launches);
    let untimed = |key: &KeyEvidence| key.detail.as_ref().is_some_and(|why| why.starts_with(contest::OLD_FAILED));
    if let Some(first) = evidence.keys.first().filter(|_| evidence.keys.iter().all(untimed)) {
        return Err(Error::machine(format!("nothing could be timed: {}", first.detail.as_deref().unwrap_or_default()))
            .help("`miogate doctor` checks the driver and the GPUs"));
    }
    evidence.shapes =
        evidence.keys.iter().filter_map(|key| Some(&key.command.as_ref()?.shape)).collect::<HashSet<_>>().len();
    let accepted = evidence.keys.iter().filter(|key| key.accepted && key.role != Role::Neighbour).count();
    let tally = format!(
        "{accepted} of {} changed keys",
        evidence.keys.iter().filter(|key| key.role != Role::Neighbour).count()
    );
    let faster = evidence.keys.iter().filter(|key| key.accepted && key.reason == Reason::Faster).count();
    let mut next = candidate(request, &session, &base, &installed, &judged);
    let checked = check_suites(request, [&base, &next], baseline.as_ref(), &evidence.keys, events)?;
    evidence.launches += checked.as_ref().map_or(0, |report| report.launches);
    (evidence.status, evidence.headline) = match &checked {
        Some(report) if report.status == outcome::Status::Broken => return Err(Error::machine(&report.headline)),
        Some(report) if report.status != outcome::Status::Green => {
            let status = if report.status == outcome::Status::Red { Status::Refused } else { Status::Blind };
            (
                status,
                format!("Nothing is promoted, since the suites did not pass with the candidate. {}", report.headline),
            )
        }
        _ if accepted == 0 => (Status::Unchanged, format!("Golden stays as it is: {tally} proved better")),
        _ if request.dry_run => {
            (Status::WouldPromote, format!("Dry run: {tally} would become golden {}", next.about.version))
        }
        _ => (
            Status::Promoted,
            format!(
                "Promoted {tally} as golden {} of {}, {faster} of them for being faster",
                next.about.version, machine.target
            ),
        ),
    };
    evidence.suites = checked.map(|report| report.suites).unwrap_or_default();

    if evidence.status == Status::Promoted {
        evidence.version = Some(next.about.version);
        match home.commit(store, &base, &mut next, Some(&to_json(&evidence)), &[]) {
            Err(error) if error.exit == Exit::Refused => {
                (evidence.status, evidence.version, evidence.headline) =
                    (Status::Refused, None, error.to_string().replace("\n  help:", ";"));
            }
            followed => evidence.baseline = Some(followed?),
        }
    } else if evidence.status == Status::Unchanged && evidence.parent.is_some() && !request.dry_run {
        evidence.baseline = Some(home.follow(&base)?);
    }
    files::write(&request.folder.join(EVIDENCE), to_json(&evidence))?;
    Ok(evidence)
}

/// The machine without those of MIOpen's variables that the baseline was not timed with, and their names.
/// They may steer a search, but a choice that wins only under them would be slower for everyone else.
fn as_in_use(machine: &Machine, baseline: Option<&Baseline>) -> (Machine, Vec<String>) {
    let standing = baseline.and_then(Baseline::newest_run).map_or(&[][..], |run| &run.env);
    let mut machine = machine.clone();
    let is_unusual = |(name, value): &mut (String, String)| {
        name.starts_with("MIOPEN_") && !standing.contains(&format!("{name}={value}"))
    };
    let left_out =
        Arc::make_mut(&mut machine.driver).variables.extract_if(.., is_unusual).map(|(name, _)| name).collect();
    (machine, left_out)
}

fn to_json(evidence: &Evidence) -> Vec<u8> {
    serde_json::to_vec_pretty(evidence).unwrap_or_default()
}

fn finished_session(store: &Store, request: &Request, notes: &mut Vec<String>) -> Result<(Session, Vec<Job>)> {
    let (label, Machine { target, driver, .. }) = (quoted(request.label), request.machine);
    let session =
        store.sessions()?.into_iter().find(|session| session.label == request.label && session.target == *target);
    let session = session.ok_or_else(|| {
        Error::input(format!("the store has no session {label} for {target}"))
            .help("`miogate tune status` lists the sessions")
    })?;
    let jobs = store.jobs(&session)?;
    let [pending, failed] = [State::Pending, State::Failed].map(|state| session::count(&jobs, state));
    if pending > 0 && !request.allow_unfinished {
        return Err(Error::refused(format!(
            "the session {label} is unfinished: {pending} of its {} jobs have not run",
            jobs.len()
        ))
        .help("resume it with the command that started it, or promote what it has with --allow-unfinished"));
    }
    if failed > 0 && session::count(&jobs, State::Done) == 0 {
        return Err(Error::refused(format!("the session {label} has no result: {failed} of its jobs failed"))
            .help("`miogate tune status` shows why"));
    }
    if pending + failed > 0 {
        notes.push(format!(
            "{failed} of the session's jobs failed and {pending} have not run; their keys stay as they are"
        ));
    }
    if session.miopen != driver.version {
        notes.push(format!(
            "the session was tuned with MIOpen {}, and is judged with {}",
            session.miopen, driver.version
        ));
    }
    Ok((session, jobs))
}

/// The installed rows that matter, and the groups of keys that the jobs would change.
fn changes(request: &Request, base: &Golden, rankings: &Rows, jobs: &[Job]) -> Result<(Rows, Vec<Group>)> {
    let tuned = jobs.iter().flat_map(|job| job.result.rows.find.keys());
    let near = Near::these(tuned.map(String::as_str), jobs.iter().flat_map(|job| job.result.rows.perf.keys()));
    let [find, perf] = ship::read_installed(request.machine.driver.system_db.as_deref(), &request.machine.base)?;
    let rows_of = |db: &TextDb| near.pick(db.first_rows());
    let installed = Rows { find: rows_of(&find), perf: rows_of(&perf) };
    let picked =
        |rows: &std::collections::BTreeMap<String, String>| near.pick(rows.iter().map(|(key, text)| (&**key, &**text)));
    let mut shipped = installed.clone();
    shipped.overlay(&Rows { find: picked(&base.rows.find), perf: picked(&base.rows.perf) });
    let mut today = Rows { find: picked(&rankings.find), ..Rows::default() };
    today.overlay(&shipped);
    let problems: BTreeSet<&Problem> =
        request.suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem).collect();
    let groups = change::groups(
        jobs,
        &today,
        |key| shipped.find.contains_key(key),
        &Vec::from_iter(problems.into_iter().cloned()),
    );
    Ok((installed, groups))
}

/// Tells the rows that can share a perf-db row with some keys: they agree on everything up to the filter.
struct Near(HashSet<String>);

impl Near {
    fn these<'a>(find_keys: impl Iterator<Item = &'a str>, perf_keys: impl Iterator<Item = &'a String>) -> Self {
        let of_find =
            find_keys.flat_map(|key| [Self::start(key).to_owned(), Self::start(&change::row_of(key)).to_owned()]);
        Self(of_find.chain(perf_keys.map(|key| Self::start(key).to_owned())).collect())
    }

    fn start(key: &str) -> &str {
        if key.contains('-') { key.split('x').next().unwrap_or(key) } else { geometry_of_key(key) }
    }

    fn pick<'a>(&self, rows: impl Iterator<Item = (&'a str, &'a str)>) -> std::collections::BTreeMap<String, String> {
        rows.filter(|(key, _)| self.0.contains(Self::start(key)))
            .map(|(key, text)| (key.to_owned(), text.to_owned()))
            .collect()
    }
}

/// The base with the accepted groups laid over it. A winner's stored time becomes the one that was just measured.
fn candidate(request: &Request, session: &Session, base: &Golden, installed: &Rows, judged: &[Judged]) -> Golden {
    let machine = request.machine;
    let mut next = base.successor(About {
        target: machine.target.clone(),
        action: Action::Promotion,
        source: session.label.clone(),
        reason: request.reason.clone(),
        created: now(),
        base: machine.base.clone(),
        miopen: Some(machine.driver.version.clone()),
        rocm: machine.driver.rocm_version.clone(),
        ..About::default()
    });
    let mut top = Rows::default();
    for Judged { group, member, evidence } in judged.iter().filter(|key| key.evidence.accepted) {
        top.perf.extend(group.perf.clone());
        // The baseline knows a problem by the key that we derive, which MIOpen's need not be.
        let names: BTreeSet<String> =
            [member.key.clone()].into_iter().chain(member.problem.as_ref().and_then(Problem::key)).collect();
        names.into_iter().for_each(|key| *next.levels.entry(key).or_default() += evidence.level_shift);
        let ranked = member.record.as_deref().map(record::ranked).unwrap_or_default();
        let (Some(&winner), Some(ms)) = (ranked.first(), evidence.new_ms) else { continue };
        top.find.insert(
            member.key.clone(),
            change::led_by(record::Timed { ms: (ms * 1e7).round() / 1e7, ..winner }, ranked),
        );
        next.kernels.remove(&member.key);
        let kernels = member.kernels.clone().map(|digest| Kernels {
            digest,
            miopen: session.miopen.clone(),
            rocm: session.rocm.clone(),
        });
        next.kernels.extend(kernels.map(|kernels| (member.key.clone(), kernels)));
    }
    next.cover(&top, installed);
    next
}

/// Runs the gate on the suites with both versions, back to back. A problem that sees the same rows in both
/// cannot differ, so only those with the sizes of an accepted key are launched.
fn check_suites(
    request: &Request,
    [base, next]: [&Golden; 2],
    baseline: Option<&Baseline>,
    keys: &[KeyEvidence],
    events: Events,
) -> Result<Option<Report>> {
    let sizes = |key: &str| {
        let row = change::row_of(key);
        (geometry_of_key(&row).to_owned(), row.rsplit('x').take(2).collect::<String>())
    };
    let accepted = keys.iter().filter(|key| key.accepted);
    let touched: HashSet<_> = accepted
        .flat_map(|key| [Some(key.key.clone()), key.command.as_ref().and_then(Problem::key)])
        .flatten()
        .map(|key| sizes(&key))
        .collect();
    let mut suites = request.suites.to_vec();
    suites.iter_mut().for_each(|suite| {
        suite.layers.retain(|layer| layer.problem.key().is_some_and(|key| touched.contains(&sizes(&key))))
    });
    suites.retain(|suite| !suite.layers.is_empty());
    if suites.is_empty() {
        return Ok(None);
    }
    let machine = request.machine;
    let options = Options {
        tune: Tune::Missing,
        tune_timeout: machine.setup.timeout,
        retries: 2,
        verify: false,
        fail_fast: false,
        trace: false,
        time_limit: None,
    };
    let run = run::Request {
        machine,
        selection: &Selection { catalogue: &suites, suites: suites.iter().collect(), ..Selection::default() },
        policy: request.policy,
        options: &options,
        baseline,
        golden: &next.clone().into(),
        reference: Reference::Paired { driver: Arc::clone(&machine.driver), golden: base.clone().into() },
        out: Some(&request.folder.join("suites")),
        resume: false,
    };
    let finished = run::execute(&run, events)?;
    report::write(&finished.folder, &finished.report)?;
    Ok(Some(finished.report))
}
