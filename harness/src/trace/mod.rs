//! GPU traces from rocprofv3, PyTorch and JAX: read as a stream into the work that the GPUs did,
//! which is then summarised, compared, or turned into a suite.

mod chrome;
pub mod diff;
pub mod import;
mod json;
mod operators;
mod report;
mod rocprof;
mod time;
mod timeline;

use std::collections::HashSet;
use std::io::{BufRead, Read};
use std::sync::Arc;

pub use report::{Report, Total};
use serde::Serialize;

use crate::error::{Error, Result};
use json::Stream;
use time::{Nanos, Span};

const HOUR: Nanos = 3_600_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Rocprofv3,
    Pytorch,
    Jax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Amd,
    Nvidia,
}

/// What the GPUs did in one capture.
#[derive(Debug)]
pub struct Trace {
    format: Format,
    vendor: Option<Vendor>,
    work: Vec<Work>,
}

/// One kernel, copy or fill on a GPU.
#[derive(Debug)]
struct Work {
    name: Name,
    kind: Kind,
    span: Span,
    device: Option<u64>,
    caller: Option<Call>,
    collective: Option<Box<Collective>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Kernel,
    Copy,
    Fill,
}

/// One call of an operator. The kernels of one call share its number.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Call {
    operator: Name,
    number: usize,
}

/// What PyTorch records about a communication kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Collective {
    pub name: String,
    pub dtype: Option<String>,
    pub in_nelems: Option<u64>,
    pub out_nelems: Option<u64>,
    pub group_size: Option<u64>,
    pub process_group: Option<String>,
}

type Name = Arc<str>;

/// Holds each name once: a kernel's can be kilobytes long and occur a million times.
#[derive(Default)]
struct Names(HashSet<Name>);

impl Names {
    fn get(&mut self, text: &str) -> Name {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.0.insert(name.clone());
            name
        })
    }
}

impl Work {
    fn new(name: Name, kind: Kind, span: Span, device: Option<u64>) -> Self {
        Self { name, kind, span, device, caller: None, collective: None }
    }
}

impl Trace {
    /// Reads any of the formats, telling them apart by content.
    pub fn read(mut text: impl BufRead) -> Result<Self> {
        let start = start_of(&mut text)?;
        refuse_binary(&start)?;
        let text = start.as_slice().chain(text);
        if !is_json(&start) {
            return rocprof::read_csv(text);
        }
        let mut events = chrome::Reader::default();
        let dispatches = walk(text, |event| events.add(event))?;
        Ok(dispatches.unwrap_or_else(|| events.finish()))
    }

    /// Adds another file of the same capture, as rocprofv3 writes one for each process and kind of record.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        if (self.format, other.format) != (Format::Rocprofv3, Format::Rocprofv3) {
            return Err(Error::input("only the files of one rocprofv3 capture can be read together")
                .help("report each PyTorch or JAX trace by itself: their clocks are unrelated"));
        }
        let extent = |trace: &Self| {
            trace
                .work
                .iter()
                .map(|it| it.span)
                .reduce(|a, b| Span { start: a.start.min(b.start), end: a.end.max(b.end) })
        };
        if let Some((ours, theirs)) = extent(self).zip(extent(&other)) {
            let is_repeat = |first: &Work| {
                self.work.iter().any(|it| (&it.name, it.span, it.device) == (&first.name, first.span, first.device))
            };
            if (ours.start - theirs.end).max(theirs.start - ours.end) > HOUR
                || other.work.first().is_some_and(is_repeat)
            {
                return Err(Error::input("it repeats an earlier file, or was captured over an hour apart from it")
                    .help("name the files of one capture, each once; `miogate trace diff` compares two"));
            }
        }
        self.work.extend(other.work);
        Ok(())
    }
}

/// Hands over each Chrome trace event of a JSON document. If it is rocprofv3's instead, returns its trace.
fn walk(text: impl BufRead, mut visit: impl FnMut(&chrome::Event) -> Result<()>) -> Result<Option<Trace>> {
    let mut stream = Stream::new(text);
    let mut events = |stream: &mut Stream<_>| stream.array(|stream| stream.value(|text| visit(&json::parse(text)?)));
    let (mut has_events, mut dispatches) = (stream.peek()? == Some(b'['), None);
    if has_events {
        events(&mut stream)?;
    } else {
        stream.object(|stream, key| match key {
            "traceEvents" => events(stream).map(|()| has_events = true),
            "rocprofiler-sdk-tool" => rocprof::read_json(stream).map(|trace| dispatches = Some(trace)),
            _ => stream.skip(),
        })?;
    }
    stream.end()?;
    if has_events || dispatches.is_some() {
        return Ok(dispatches);
    }
    Err(Error::input("this JSON is not a trace: it has neither `traceEvents` nor `rocprofiler-sdk-tool`").help(FORMATS))
}

const FORMATS: &str =
    "give rocprofv3's *_results.json or *_kernel_trace.csv, a PyTorch profiler trace, or JAX's *.trace.json.gz";

/// Takes enough bytes to tell the format by. A reader's first buffer can be as short as a byte-order mark.
fn start_of(text: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    text.take(4096).read_to_end(&mut start).map_err(Error::unreadable)?;
    Ok(start)
}

/// Logs start with brackets too: `[rank0]`, or a container runtime's object for each line.
fn is_json(start: &[u8]) -> bool {
    let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    let marks = (marks.next(), marks.next());
    matches!(marks, (Some(b'{'), None | Some(b'"' | b'}')) | (Some(b'['), None | Some(b'{' | b']')))
        && !start.starts_with(b"{\"log\":")
}

fn refuse_binary(start: &[u8]) -> Result<()> {
    if start.starts_with(b"SQLite format 3") {
        return Err(Error::input("this is a rocpd database")
            .help("run `rocpd convert -i FILE --output-format csv`, or capture with `--output-format json`"));
    }
    if start.is_empty() {
        return Err(Error::input("the file is empty").help("check that the program ran to its end"));
    }
    if start.iter().take(512).any(|&byte| byte < 7) {
        return Err(Error::input("this is a binary file, such as .xplane.pb, .pftrace or a workbook").help(FORMATS));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
