//! The report for people: the largest rows of each table.

mod counters;
mod hot_paths;
mod layout;

use zescore_analysis::category::Category;
use zescore_analysis::findings::{DeviceRow, Findings};
use zescore_analysis::summary::{
    CallPathRow, CopyRow, FunctionRow, GraphRow, ProcessRow, QueueRow, RegionRow, Summary,
    TimeStatistics, TraceEstimate,
};
use zescore_analysis::units::{bandwidth, bytes, percent, seconds};
use zescore_analysis::words::printable;

use hot_paths::CallTreeLine;
use layout::{more, table, wrapped};

const TOP: usize = 10;
/// The most rows of a table that is of use only as a whole, such as the nodes of a graph.
const MOST: usize = 32;
const TOP_GRAPHS: usize = 5;
const TIMES: [&str; 5] = ["Count", "Total", "Mean", "Min", "Max"];

pub fn render(summary: &Summary, findings: &Findings) -> String {
    let several = summary.processes.len() > 1;
    let mut sections = vec![
        headline(summary),
        if several {
            processes(&summary.processes)
        } else {
            None
        },
        regions("Kernel", &summary.kernels),
        copies(&summary.copies),
        regions("Other command", &summary.commands),
        regions("API call", &summary.calls),
        functions(&summary.functions),
        call_tree(&summary.call_paths),
        queues(&summary.queues, several),
        devices(&findings.devices),
    ];
    let replayed = summary.graphs.iter().filter(|graph| graph.times.count > 1);
    sections.extend(replayed.clone().take(TOP_GRAPHS).map(|g| graph(g, several)));
    sections.push(more(replayed.count(), TOP_GRAPHS, "replayed graphs"));
    let (kernels, samples) = (&summary.kernel_counters, &summary.counter_samples);
    sections.extend(counters::sections(kernels, samples));
    sections.push(advice(findings));
    sections.push(summary.trace_estimate.as_ref().map(trace_size));
    sections.push(accounting(summary));
    sections
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn headline(summary: &Summary) -> Option<String> {
    let what = summary.subject()?;
    let sum = |of: fn(&ProcessRow) -> f64| seconds(summary.processes.iter().map(of).sum());
    Some(format!(
        "{what}: {}{}; kernels {}, copies {}",
        seconds(summary.seconds),
        if summary.complete {
            ""
        } else {
            " (incomplete)"
        },
        sum(|process| process.kernel_seconds),
        sum(|process| process.copy_seconds),
    ))
}

fn processes(processes: &[ProcessRow]) -> Option<String> {
    let rows = processes.iter().enumerate().map(|(index, process)| {
        let ProcessRow {
            program,
            host,
            pid,
            rank,
            ..
        } = process;
        let rank = rank
            .map(|rank| format!(", rank {rank}"))
            .unwrap_or_default();
        let times = [
            process.seconds,
            process.kernel_seconds,
            process.copy_seconds,
        ];
        (
            times.map(seconds),
            format!("{index}: {program} on {host}{rank}, pid {pid}"),
        )
    });
    table(["Time", "Kernels", "Copies"], "Process", rows, MOST)
}

fn regions(title: &str, regions: &[RegionRow]) -> Option<String> {
    let rows = regions
        .iter()
        .map(|row| (times(&row.times), row.name.clone()));
    table(TIMES, title, rows, TOP)
}

fn copies(copies: &[CopyRow]) -> Option<String> {
    let rows = copies.iter().map(|row| {
        let [count, total, ..] = times(&row.times);
        let rate = row.bytes_per_second.map_or("-".to_owned(), bandwidth);
        (
            [count, total, bytes(row.bytes), rate],
            row.direction.clone(),
        )
    });
    table(["Count", "Total", "Bytes", "Bandwidth"], "Copy", rows, TOP)
}

fn functions(functions: &[FunctionRow]) -> Option<String> {
    let rows = functions.iter().map(|row| {
        let [own, total] = [row.self_seconds, row.seconds].map(seconds);
        ([row.count.to_string(), total, own], row.name.clone())
    });
    table(["Count", "Total", "Self"], "Function or region", rows, TOP)
}

fn call_tree(paths: &[CallPathRow]) -> Option<String> {
    let is_code = |path: &CallPathRow| {
        matches!(
            path.kind,
            Category::Function | Category::Region | Category::Caller
        )
    };
    if !paths.iter().any(is_code) {
        return None;
    }
    let lines = hot_paths::of(paths);
    let rows = lines.iter().map(|&CallTreeLine { depth, path }| {
        let indent = "  ".repeat(depth);
        let Some(path) = path else {
            return (Default::default(), indent + "…");
        };
        let unless = |is_zero, text| if is_zero { "-".to_owned() } else { text };
        let cells = [
            unless(path.count == 0, path.count.to_string()),
            unless(path.host_seconds == 0.0, seconds(path.host_seconds)),
            unless(path.device_seconds == 0.0, seconds(path.device_seconds)),
            unless(path.bytes == 0, bytes(path.bytes)),
        ];
        let mark = if path.kind.is_device_work() {
            "→ "
        } else {
            ""
        };
        (cells, format!("{indent}{mark}{}", path.name))
    });
    let headings = ["Count", "Host", "Device", "Bytes"];
    let table = table(headings, "Call path", rows, lines.len())?;
    let shown = lines.iter().filter(|line| line.path.is_some()).count();
    let rest = more(paths.len(), shown, "call paths");
    Some(
        [table]
            .into_iter()
            .chain(rest)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn trace_size(estimate: &TraceEstimate) -> String {
    let [whole, filtered] = [estimate.bytes, estimate.filtered_bytes].map(bytes);
    if whole == filtered {
        format!("A trace takes about {whole}")
    } else {
        format!("A trace takes about {whole}, or {filtered} with the filter from --propose-filter")
    }
}

fn queues(queues: &[QueueRow], several: bool) -> Option<String> {
    let mut used: Vec<_> = queues.iter().filter(|queue| queue.count > 0).collect();
    if used.len() > MOST {
        used.sort_by(|a, b| b.busy_seconds.total_cmp(&a.busy_seconds));
    }
    let rows = used.into_iter().map(|queue| {
        let (busy, idle) = (queue.busy_seconds, queue.idle_seconds);
        let cells = [
            queue.count.to_string(),
            seconds(busy),
            seconds(idle),
            load(busy, idle),
        ];
        let owner = owner(queue.process, several);
        (cells, format!("{}{owner} on {}", queue.name, queue.device))
    });
    table(["Count", "Busy", "Idle", "Load"], "Queue", rows, MOST)
}

fn devices(devices: &[DeviceRow]) -> Option<String> {
    let mut devices: Vec<_> = devices.iter().collect();
    if devices.len() > MOST {
        devices.sort_by(|a, b| b.idle_seconds.total_cmp(&a.idle_seconds));
    }
    let rows = devices.into_iter().map(|device| {
        let (busy, idle) = (device.busy_seconds, device.idle_seconds);
        let cells = [
            seconds(busy),
            seconds(idle),
            load(busy, idle),
            seconds(device.before_seconds),
            seconds(device.after_seconds),
        ];
        (cells, device.name.clone())
    });
    let headings = ["Busy", "Idle", "Load", "Before", "After"];
    table(headings, "Device", rows, MOST)
}

fn load(busy: f64, idle: f64) -> String {
    percent(busy / (busy + idle).max(f64::MIN_POSITIVE))
}

fn advice(findings: &Findings) -> Option<String> {
    let advice = findings.advice.iter();
    let advice = advice.map(|advice| format!(" - {}. {}", advice.title, advice.text));
    let limits = findings.limits.iter().map(|limit| format!(" ({limit})"));
    let lines: Vec<_> = advice.chain(limits).map(|l| wrapped(&l, "   ")).collect();
    (!lines.is_empty()).then(|| format!("What to look at\n{}", lines.join("\n")))
}

fn graph(graph: &GraphRow, several: bool) -> Option<String> {
    let nodes = graph.nodes.iter().map(|node| {
        let name = format!("node {}: {}", node.index, node.command.name);
        (times(&node.command.times), name)
    });
    let whole = (times(&graph.times), "whole replay".to_owned());
    let title = format!("Graph {}{}", graph.id, owner(graph.process, several));
    table(TIMES, &title, [whole].into_iter().chain(nodes), MOST)
}

fn accounting(summary: &Summary) -> Option<String> {
    let operations = (!summary.is_empty()).then(|| summary.operations.to_string());
    let lines = operations.into_iter().chain(summary.remarks());
    Some(
        lines
            .map(|line| printable(&line))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn owner(process: usize, several: bool) -> String {
    if several {
        format!(" of process {process}")
    } else {
        String::new()
    }
}

fn times(times: &TimeStatistics) -> [String; 5] {
    [
        times.count.to_string(),
        seconds(times.seconds),
        seconds(times.mean_seconds),
        seconds(times.min_seconds),
        seconds(times.max_seconds),
    ]
}
