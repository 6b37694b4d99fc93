//! rocprofv3's JSON, and its kernel and memory copy tables in every release's columns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::BufRead;

use serde::Deserialize;

use super::json::{self, Stream};
use super::time::{self, Span};
use super::{FORMATS, Format, Kind, Name, Names, Trace, Vendor, Work};
use crate::error::{Error, Result};
use crate::table::{Row, Table};

const START: &str = "Start_Timestamp";
const END: &str = "End_Timestamp";

#[derive(Clone, Copy, Deserialize)]
struct Handle {
    handle: u64,
}

#[derive(Deserialize)]
struct Agent {
    id: Handle,
    /// -1 for a CPU.
    gpu_index: Option<i64>,
}

#[derive(Deserialize)]
struct Symbol<'a> {
    kernel_id: u64,
    #[serde(borrow, default)]
    formatted_kernel_name: Cow<'a, str>,
    #[serde(borrow, default)]
    kernel_name: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Dispatch {
    start_timestamp: u64,
    end_timestamp: u64,
    dispatch_info: DispatchInfo,
}

#[derive(Deserialize)]
struct DispatchInfo {
    kernel_id: u64,
    agent_id: Option<Handle>,
}

#[derive(Deserialize)]
struct MemoryCopy {
    start_timestamp: u64,
    end_timestamp: u64,
    dst_agent_id: Option<Handle>,
    src_agent_id: Option<Handle>,
}

/// One process's records. They are joined at its end, since its members come in any order.
#[derive(Default)]
struct Process {
    gpus: HashMap<u64, u64>,
    symbols: HashMap<u64, Name>,
    dispatches: Vec<(Span, DispatchInfo)>,
    copies: Vec<(Span, [Option<Handle>; 2])>,
}

/// Reads the value of `rocprofiler-sdk-tool`.
pub(super) fn read_json(stream: &mut Stream<impl BufRead>) -> Result<Trace> {
    let (mut work, mut names) = (Vec::new(), Names::default());
    stream.array(|stream| {
        let mut process = Process::default();
        stream.object(|stream, key| match key {
            "agents" => each(stream, |text| process.add_agent(text)),
            "kernel_symbols" => each(stream, |text| process.add_symbol(text, &mut names)),
            "buffer_records" => stream.object(|stream, key| match key {
                "kernel_dispatch" => each(stream, |text| process.add_dispatch(text)),
                "memory_copy" => each(stream, |text| process.add_copy(text)),
                _ => stream.skip(),
            }),
            _ => stream.skip(),
        })?;
        process.join(&mut names, &mut work);
        Ok(())
    })?;
    Ok(trace_of(work))
}

fn each<R: BufRead>(stream: &mut Stream<R>, mut record: impl FnMut(&str) -> Result<()>) -> Result<()> {
    stream.array(|stream| stream.value(&mut record))
}

fn trace_of(work: Vec<Work>) -> Trace {
    Trace { format: Format::Rocprofv3, vendor: Some(Vendor::Amd), work }
}

impl Process {
    fn add_agent(&mut self, text: &str) -> Result<()> {
        let Agent { id, gpu_index } = json::parse(text)?;
        self.gpus.extend(gpu_index.and_then(|index| u64::try_from(index).ok()).map(|index| (id.handle, index)));
        Ok(())
    }

    fn add_symbol(&mut self, text: &str, names: &mut Names) -> Result<()> {
        let Symbol { kernel_id, formatted_kernel_name: formatted, kernel_name: mangled } = json::parse(text)?;
        self.symbols.insert(kernel_id, names.get(if formatted.is_empty() { &mangled } else { &formatted }));
        Ok(())
    }

    fn add_dispatch(&mut self, text: &str) -> Result<()> {
        let Dispatch { start_timestamp: start, end_timestamp: end, dispatch_info } = json::parse(text)?;
        self.dispatches.push((Span::new(start.into(), end.into())?, dispatch_info));
        Ok(())
    }

    fn add_copy(&mut self, text: &str) -> Result<()> {
        let MemoryCopy { start_timestamp: start, end_timestamp: end, dst_agent_id, src_agent_id } = json::parse(text)?;
        self.copies.push((Span::new(start.into(), end.into())?, [dst_agent_id, src_agent_id]));
        Ok(())
    }

    fn join(self, names: &mut Names, work: &mut Vec<Work>) {
        let gpu = |agent: Option<Handle>| self.gpus.get(&agent?.handle).copied();
        for (span, DispatchInfo { kernel_id, agent_id }) in self.dispatches {
            let name = self.symbols.get(&kernel_id).cloned();
            let name = name.unwrap_or_else(|| names.get(&format!("(kernel {kernel_id}, which has no symbol)")));
            let device = gpu(agent_id).or(agent_id.map(|agent| agent.handle));
            work.push(Work::new(name, Kind::Kernel, span, device));
        }
        for (span, ends) in self.copies {
            work.push(Work::new(names.get("MEMORY_COPY"), Kind::Copy, span, ends.into_iter().find_map(gpu)));
        }
    }
}

pub(super) fn read_csv(text: impl BufRead) -> Result<Trace> {
    let mut table = Table::open(text, &[START, END]).map_err(|error| match error.line {
        Some(_) => {
            Error { cause: format!("this is neither JSON nor rocprofv3's CSV: {}", error.cause), ..error }.help(FORMATS)
        }
        None => error,
    })?;
    let (mut work, mut names) = (Vec::new(), Names::default());
    while let Some(row) = table.next_row()? {
        work.push(work_of(&row, &mut names).map_err(|error| error.at_line(row.line))?);
    }
    Ok(trace_of(work))
}

fn work_of(row: &Row, names: &mut Names) -> Result<Work> {
    let (kernel, direction) = (row.text("Kernel_Name"), row.text("Direction"));
    let (name, kind, agent) = match (&*kernel, &*direction) {
        ("", "") => {
            return Err(Error::input("this row has neither a Kernel_Name nor the Direction of a copy")
                .help("give *_kernel_trace.csv or *_memory_copy_trace.csv, without rows of totals or notes"));
        }
        ("", copy) if copy.ends_with("TO_HOST") => (copy, Kind::Copy, "Source_Agent_Id"),
        ("", copy) => (copy, Kind::Copy, "Destination_Agent_Id"),
        (kernel, _) => (kernel, Kind::Kernel, "Agent_Id"),
    };
    let span = Span::new(time::from_cell(START, &row.text(START))?, time::from_cell(END, &row.text(END))?)?;
    // `4` in ROCm 6, and `Agent 4` from ROCm 7.
    let device = row.text(agent).rsplit(' ').next().and_then(|number| number.parse().ok());
    Ok(Work::new(names.get(name), kind, span, device))
}
