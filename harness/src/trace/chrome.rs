//! Chrome's trace format, as PyTorch's profiler and JAX's write it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{self, damaged};
use super::operators::{Host, Link, Thread};
use super::time::{Span, from_micros};
use super::{Call, Collective, Format, Kind, Name, Names, Trace, Vendor, Work};
use crate::error::{Result, quoted};

/// A field of any JSON type, parsed only if its event turns out to matter.
type Field<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
#[serde(expecting = "an event")]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    ph: Field<'a>,
    cat: Field<'a>,
    name: Field<'a>,
    pid: Field<'a>,
    tid: Field<'a>,
    ts: Field<'a>,
    dur: Field<'a>,
    args: Field<'a>,
}

#[derive(Default, Deserialize)]
struct Arguments<'a> {
    #[serde(borrow, rename = "External id")]
    external_id: Field<'a>,
    correlation: Field<'a>,
    device: Field<'a>,
    name: Field<'a>,
    hlo_op: Field<'a>,
    #[serde(rename = "Collective name")]
    collective: Field<'a>,
    dtype: Field<'a>,
    #[serde(rename = "In msg nelems")]
    in_nelems: Field<'a>,
    #[serde(rename = "Out msg nelems")]
    out_nelems: Field<'a>,
    #[serde(rename = "Group size")]
    group_size: Field<'a>,
    #[serde(rename = "Process Group Name")]
    process_group: Field<'a>,
}

/// A string's contents, or any other value as it is written.
fn text(field: Field<'_>) -> Cow<'_, str> {
    let raw = field.map_or("", RawValue::get);
    let inner = raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(raw);
    if inner.contains('\\') { serde_json::from_str(raw).unwrap_or(inner.into()) } else { inner.into() }
}

fn number(field: Field) -> Option<u64> {
    let text = text(field);
    text.strip_suffix(".0").unwrap_or(&text).parse().ok()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Gpu(Kind),
    Operator,
    Launch,
    /// JAX gives no categories: only the name of an event's row tells whether it is work.
    Uncategorised,
    Metadata,
    Other,
}

impl<'a> Event<'a> {
    pub(super) fn role(&self) -> Role {
        // The capitalised categories are those of PyTorch 1.x.
        match (&*text(self.ph), &*text(self.cat)) {
            ("X", "kernel" | "Kernel") => Role::Gpu(Kind::Kernel),
            ("X", "gpu_memcpy" | "Memcpy") => Role::Gpu(Kind::Copy),
            ("X", "gpu_memset" | "Memset") => Role::Gpu(Kind::Fill),
            ("X", "cpu_op" | "Operator") => Role::Operator,
            ("X", "cuda_runtime" | "cuda_driver" | "Runtime") => Role::Launch,
            ("X", "") => Role::Uncategorised,
            ("M", _) => Role::Metadata,
            _ => Role::Other,
        }
    }

    pub(super) fn name(&self) -> Cow<'a, str> {
        text(self.name)
    }

    pub(super) fn arguments<T: Default + Deserialize<'a>>(&self) -> Result<T> {
        self.args.map_or_else(|| Ok(T::default()), |raw| json::parse(raw.get()))
    }

    fn span(&self) -> Result<Span> {
        let time = |field: Field, key| match field {
            Some(raw) => from_micros(raw.get()),
            None => Err(damaged(format!("the event {} has no `{key}`", quoted(&self.name())))),
        };
        let start = time(self.ts, "ts")?;
        Span::new(start, start + time(self.dur, "dur")?)
    }
}

/// Keeps what a report needs of each event.
#[derive(Default)]
pub(super) struct Reader {
    names: Names,
    threads: HashMap<(Name, Name), Thread>,
    vendor: Option<Vendor>,
    // PyTorch.
    work: Vec<Work>,
    links: Vec<Link>,
    host: Host,
    // JAX.
    uncategorised: Vec<(Thread, Work)>,
    gpu_of_process: HashMap<Name, u64>,
    streams: HashSet<Thread>,
}

impl Reader {
    pub(super) fn add(&mut self, event: &Event) -> Result<()> {
        match event.role() {
            Role::Gpu(kind) => self.add_work(event, kind),
            role @ (Role::Operator | Role::Launch) => self.add_host_call(event, role),
            Role::Uncategorised => self.add_uncategorised(event),
            Role::Metadata => self.add_row_name(event),
            Role::Other => Ok(()),
        }
    }

    fn thread(&mut self, event: &Event) -> Thread {
        let next = self.threads.len();
        *self.threads.entry((self.names.get(&text(event.pid)), self.names.get(&text(event.tid)))).or_insert(next)
    }

    fn add_work(&mut self, event: &Event, kind: Kind) -> Result<()> {
        let args: Arguments = event.arguments()?;
        let device = number(args.device).or(number(event.pid));
        let mut work = Work::new(self.names.get(&event.name()), kind, event.span()?, device);
        let word = |field: Field| field.map(|_| text(field).into_owned());
        work.collective = word(args.collective).map(|name| {
            Box::new(Collective {
                name,
                dtype: word(args.dtype),
                in_nelems: number(args.in_nelems),
                out_nelems: number(args.out_nelems),
                group_size: number(args.group_size),
                process_group: word(args.process_group),
            })
        });
        self.work.push(work);
        self.links.push(Link { external_id: number(args.external_id), correlation: number(args.correlation) });
        Ok(())
    }

    fn add_host_call(&mut self, event: &Event, role: Role) -> Result<()> {
        // A call that was still open when recording stopped has no length. Its kernels count without it.
        if event.dur.is_none() || text(event.dur).starts_with('-') {
            return Ok(());
        }
        let (span, args) = (event.span()?, event.arguments::<Arguments>()?);
        let (name, thread) = (self.names.get(&event.name()), self.thread(event));
        if role == Role::Operator {
            self.host.add_operator(name, thread, span, number(args.external_id));
        } else if let Some(correlation) = number(args.correlation) {
            let prefixes = [("hip", Vendor::Amd), ("cu", Vendor::Nvidia)];
            self.vendor = self.vendor.or(prefixes.into_iter().find(|(p, _)| name.starts_with(p)).map(|(_, v)| v));
            self.host.add_launch(name, thread, span, correlation);
        }
        Ok(())
    }

    fn add_uncategorised(&mut self, event: &Event) -> Result<()> {
        // Writers of protocol buffers as JSON leave out a length of zero.
        if event.dur.is_none() {
            return Ok(());
        }
        let (name, args) = (event.name(), event.arguments::<Arguments>()?);
        let lower = name.to_ascii_lowercase();
        let copies = ["copy", "memcpy", "memset"].iter().any(|start| lower.starts_with(start));
        let mut work =
            Work::new(self.names.get(&name), if copies { Kind::Copy } else { Kind::Kernel }, event.span()?, None);
        let number = self.uncategorised.len();
        work.caller = args.hlo_op.map(|_| Call { operator: self.names.get(&text(args.hlo_op)), number });
        let thread = self.thread(event);
        self.uncategorised.push((thread, work));
        Ok(())
    }

    fn add_row_name(&mut self, event: &Event) -> Result<()> {
        let label = text(event.arguments::<Arguments>()?.name);
        match &*event.name() {
            "process_name" => {
                let digits = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
                let gpu = label.split_once("/device:GPU:").and_then(|(_, rest)| digits(rest));
                self.gpu_of_process.extend(gpu.map(|gpu| (self.names.get(&text(event.pid)), gpu)));
            }
            // A GPU's other rows repeat the same time by operator, by module and by source line.
            "thread_name" if label.starts_with("Stream #") => {
                let thread = self.thread(event);
                self.streams.insert(thread);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Trace {
        if self.work.is_empty() && !self.gpu_of_process.is_empty() {
            return self.finish_jax();
        }
        for (work, caller) in self.work.iter_mut().zip(self.host.callers(&self.links)) {
            work.caller = caller;
        }
        Trace { format: Format::Pytorch, vendor: self.vendor, work: self.work }
    }

    fn finish_jax(self) -> Trace {
        let streams = self.threads.iter().filter(|(_, thread)| self.streams.contains(thread));
        let gpus: HashMap<Thread, u64> =
            streams.filter_map(|((process, _), &thread)| Some((thread, *self.gpu_of_process.get(process)?))).collect();
        let on_gpu = |(thread, work)| Some(Work { device: Some(*gpus.get(&thread)?), ..work });
        let work: Vec<Work> = self.uncategorised.into_iter().filter_map(on_gpu).collect();
        let vendor = work.iter().any(|work| work.name.ends_with(".kd")).then_some(Vendor::Amd);
        Trace { format: Format::Jax, vendor, work }
    }
}
