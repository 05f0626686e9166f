//! Every table of a report.

use zescore_analysis::findings::{Findings, OUTSIDE};
use zescore_analysis::summary::{
    CounterRow, CounterTable, DevicePlace, SourcePlace, Summary, TimeStatistics,
};
use zescore_journal::counters::Aggregation;

use super::table::ColumnUnit::{Bandwidth, Bytes, Count, Id, Number, Seconds, Share, Text};
use super::table::{CellValue, ReportTable, TableBuilder};

pub const CALL_PATHS: &str = "call_paths";
/// The key of the column that the page does without, since it shows short names everywhere.
pub const SHORT_NAME: &str = "short_name";
/// The tables that the page shows in other forms.
pub const SUMMARIES: [&str; 3] = ["operations", "losses", "advice"];

/// Gives all tables, also those without a row.
#[rustfmt::skip]
pub fn all<'a>(summary: &'a Summary, findings: &'a Findings) -> Vec<ReportTable<'a>> {
    let nodes = summary.graphs.iter().flat_map(|graph| graph.nodes.iter().map(move |node| (graph, node)));
    let errors = summary.calls.iter().flat_map(|call| call.errors.iter().map(move |error| (call, error)));
    let mut tables = vec![
        TableBuilder::new("kernels", "Kernels", &summary.kernels)
            .column("name", "Name", Text, |row| &row.name)
            .times(|row| &row.times)
            .column("share", "Share", Share, |row| row.share)
            .column(SHORT_NAME, "Short name", Text, |row| &row.short_name)
            .table,
        TableBuilder::new("kernel_resources", "Launches and resources", summary.kernels.iter().filter(|row| row.local_bytes.is_some()))
            .column("name", "Kernel", Text, |row| &row.name)
            .column("fewest_items", "Fewest items", Count, |row| row.smallest_launch.map(|it| product(it.groups).saturating_mul(product(it.group_size))))
            .column("most_items", "Most items", Count, |row| row.largest_launch.map(|it| product(it.groups).saturating_mul(product(it.group_size))))
            .column("group_size", "Group size", Count, |row| row.largest_launch.map(|it| product(it.group_size)))
            .column("simd_width", "SIMD", Count, |row| row.simd_width)
            .column("registers", "Registers", Count, |row| row.registers)
            .column("spill_bytes", "Spill", Bytes, |row| row.spill_bytes)
            .column("private_bytes", "Private", Bytes, |row| row.private_bytes)
            .column("local_bytes", "Local", Bytes, |row| row.local_bytes)
            .source(|row| &row.source)
            .table,
        TableBuilder::new("copies", "Copies", &summary.copies)
            .column("direction", "Direction", Text, |row| &row.direction)
            .times(|row| &row.times)
            .column("bytes", "Bytes", Bytes, |row| row.bytes)
            .column("bytes_per_second", "Bandwidth", Bandwidth, |row| row.bytes_per_second)
            .table,
        TableBuilder::new("commands", "Other commands", &summary.commands)
            .column("name", "Name", Text, |row| &row.name)
            .times(|row| &row.times)
            .table,
        TableBuilder::new("calls", "API calls", &summary.calls)
            .column("name", "Name", Text, |row| &row.name)
            .times(|row| &row.times)
            .column("failed", "Failed", Count, |row| row.failed)
            .table,
        TableBuilder::new("errors", "Failed calls", errors)
            .column("name", "Call", Text, |(call, _)| &call.name)
            .column("code", "Error", Text, |(_, error)| &error.code)
            .column("count", "Count", Count, |(_, error)| error.count)
            .table,
        TableBuilder::new("functions", "Functions and regions", &summary.functions)
            .column("name", "Name", Text, |row| &row.name)
            .column("count", "Count", Count, |row| row.count)
            .column("seconds", "Total", Seconds, |row| row.seconds)
            .column("self_seconds", "Self", Seconds, |row| row.self_seconds)
            .table,
        TableBuilder::new(CALL_PATHS, "Call tree", summary.call_paths.iter().enumerate())
            .column("index", "Index", Id, |(index, _)| index)
            .column("parent", "Parent", Id, |(_, row)| row.parent)
            .column("name", "Call path", Text, |(_, row)| &row.name)
            .column("kind", "Kind", Text, |(_, row)| row.kind.name())
            .column("count", "Count", Count, |(_, row)| row.count)
            .column("host_seconds", "Host", Seconds, |(_, row)| row.host_seconds)
            .column("device_seconds", "Device", Seconds, |(_, row)| row.device_seconds)
            .column("bytes", "Bytes", Bytes, |(_, row)| row.bytes)
            .source(|(_, row)| &row.source)
            .table,
        TableBuilder::new("placements", "Cards and tiles", &summary.placements)
            .device(|row| &row.device)
            .column("process", "Process", Id, |row| row.process)
            .column("rank", "Rank", Id, |row| row.rank)
            .column("busy_seconds", "Busy", Seconds, |row| row.busy_seconds)
            .column("peak_bytes", "Peak memory", Bytes, |row| row.peak_bytes)
            .table,
        TableBuilder::new("energy", "Energy", &summary.energy)
            .device(|row| &row.device)
            .column("seconds", "Time", Seconds, |row| row.seconds)
            .column("joules", "Joules", Number, |row| row.joules)
            .column("mean_watts", "Mean watts", Number, |row| row.mean_watts)
            .column("mean_megahertz", "Mean MHz", Number, |row| row.mean_megahertz)
            .table,
        TableBuilder::new("queues", "Queues", &summary.queues)
            .column("name", "Queue", Text, |row| &row.name)
            .column("device", "Device", Text, |row| &row.device)
            .column("process", "Process", Id, |row| row.process)
            .column("count", "Count", Count, |row| row.count)
            .column("busy_seconds", "Busy", Seconds, |row| row.busy_seconds)
            .column("idle_seconds", "Idle", Seconds, |row| row.idle_seconds)
            .table,
        TableBuilder::new("graphs", "Graphs", &summary.graphs)
            .column("graph", "Graph", Id, |row| row.id)
            .column("process", "Process", Id, |row| row.process)
            .times(|row| &row.times)
            .table,
        TableBuilder::new("graph_nodes", "Nodes of graphs", nodes)
            .column("name", "Name", Text, |(_, node)| &node.command.name)
            .column("process", "Process", Id, |(graph, _)| graph.process)
            .column("graph", "Graph", Id, |(graph, _)| graph.id)
            .column("index", "Node", Id, |(_, node)| node.index)
            .times(|(_, node)| &node.command.times)
            .table,
        TableBuilder::new("processes", "Processes", summary.processes.iter().enumerate())
            .column("program", "Program", Text, |(_, row)| &row.program)
            .column("host", "Host", Text, |(_, row)| &row.host)
            .column("process", "Process", Id, |(index, _)| index)
            .column("rank", "Rank", Id, |(_, row)| row.rank)
            .column("pid", "Pid", Id, |(_, row)| row.pid)
            .column("seconds", "Time", Seconds, |(_, row)| row.seconds)
            .column("kernel_seconds", "Kernels", Seconds, |(_, row)| row.kernel_seconds)
            .column("copy_seconds", "Copies", Seconds, |(_, row)| row.copy_seconds)
            .column("incomplete", "Incomplete", Text, |(_, row)| row.incomplete.as_ref())
            .column("mpi_seconds", "MPI", Seconds, |(_, row)| row.host_time.mpi_seconds)
            .column("wait_seconds", "Waits", Seconds, |(_, row)| row.host_time.wait_seconds)
            .column("jit_seconds", "JIT", Seconds, |(_, row)| row.host_time.jit_seconds)
            .table,
        TableBuilder::new("operations", "Operations", [&summary.operations])
            .column("submitted", "Submitted", Count, |row| row.submitted)
            .column("recorded", "Recorded", Count, |row| row.recorded)
            .column("filtered", "Filtered", Count, |row| row.filtered)
            .column("lost", "Lost", Count, |row| row.lost)
            .column("late", "Late", Count, |row| row.late)
            .column("adjusted", "Adjusted", Count, |row| row.adjusted)
            .table,
        TableBuilder::new("losses", "Losses", &summary.losses)
            .column("reason", "Reason", Text, |row| &row.reason)
            .column("count", "Count", Count, |row| row.count)
            .table,
    ];
    tables.extend(of_counters(summary));
    tables.extend(of_findings(findings));
    tables
}

#[rustfmt::skip]
fn of_counters(summary: &Summary) -> [ReportTable<'_>; 4] {
    let (kernels, devices) = (&summary.kernel_counters, &summary.counter_samples);
    let of_kernels = kernels.iter().flat_map(|row| row.readings.counters.iter().map(move |c| (row, c)));
    let of_devices = devices.iter().flat_map(|row| row.readings.counters.iter().map(move |c| (row, c)));
    [
        TableBuilder::new("counted_kernels", "Kernels with counters", kernels)
            .column("name", "Kernel", Text, |row| &row.name)
            .column("count", "Count", Count, |row| row.count)
            .column("measured", "Measured", Count, |row| row.measured)
            .bandwidths(|row| &row.readings)
            .table,
        TableBuilder::new("kernel_counters", "Counters of kernels", of_kernels)
            .column("name", "Kernel", Text, |(row, _)| &row.name)
            .reading(|(_, reading)| reading)
            .table,
        TableBuilder::new("sampled_devices", "Sampled devices", devices)
            .column("device", "Device", Text, |row| &row.device)
            .column("host", "Host", Text, |row| &row.host)
            .column("uuid", "UUID", Text, |row| &row.uuid)
            .column("taken", "Samples", Count, |row| row.taken)
            .column("dropped", "Dropped", Count, |row| row.dropped)
            .column("gaps", "Gaps", Count, |row| row.gaps)
            .column("seconds", "Time", Seconds, |row| row.seconds)
            .bandwidths(|row| &row.readings)
            .table,
        TableBuilder::new("counter_samples", "Sampled counters", of_devices)
            .column("device", "Device", Text, |(row, _)| &row.device)
            .column("host", "Host", Text, |(row, _)| &row.host)
            .column("uuid", "UUID", Text, |(row, _)| &row.uuid)
            .reading(|(_, reading)| reading)
            .table,
    ]
}

#[rustfmt::skip]
fn of_findings(findings: &Findings) -> [ReportTable<'_>; 6] {
    [
        TableBuilder::new("advice", "What to look at", &findings.advice)
            .column("title", "Finding", Text, |row| &row.title)
            .column("text", "Details", Text, |row| &row.text)
            .table,
        TableBuilder::new("devices", "Devices", &findings.devices)
            .column("name", "Device", Text, |row| &row.name)
            .column("processes", "Processes", Count, |row| row.processes)
            .column("operations", "Operations", Count, |row| row.operations)
            .column("busy_seconds", "Busy", Seconds, |row| row.busy_seconds)
            .column("idle_seconds", "Idle", Seconds, |row| row.idle_seconds)
            .column("longest_gap_seconds", "Longest gap", Seconds, |row| row.longest_gap_seconds)
            .column("launch_bound_seconds", "Launch-bound", Seconds, |row| row.launch_bound_seconds)
            .column("before_seconds", "Before first", Seconds, |row| row.before_seconds)
            .column("after_seconds", "After last", Seconds, |row| row.after_seconds)
            .table,
        TableBuilder::new("idle_calls", "Host while idle", &findings.idle_calls)
            .column("name", "Call or region", Text, |row| row.name.as_deref().unwrap_or(OUTSIDE))
            .column("seconds", "In gaps", Seconds, |row| row.seconds)
            .column("before_seconds", "Before first", Seconds, |row| row.before_seconds)
            .table,
        TableBuilder::new("launch_bound", "Launch-bound stretches", &findings.launch_bound)
            .column("name", "Commonest work", Text, |row| &row.name)
            .column("device", "Device", Text, |row| &row.device)
            .column("seconds", "Length", Seconds, |row| row.seconds)
            .column("idle_seconds", "Idle", Seconds, |row| row.idle_seconds)
            .column("launches", "Launches", Count, |row| row.launches)
            .column("at_seconds", "At", Seconds, |row| row.at_seconds)
            .table,
        TableBuilder::new("lone_copies", "Lone copies", &findings.lone_copies)
            .column("direction", "Direction", Text, |row| row.direction)
            .column("count", "Count", Count, |row| row.count)
            .column("seconds", "Total", Seconds, |row| row.seconds)
            .column("bytes", "Bytes", Bytes, |row| row.bytes)
            .column("longest_seconds", "Longest", Seconds, |row| row.longest_seconds)
            .column("longest_at_seconds", "At", Seconds, |row| row.longest_at_seconds)
            .table,
        TableBuilder::new("imbalance", "Imbalance", &findings.imbalance)
            .column("of", "Time of", Text, |row| row.of)
            .column("ranks", "Ranks", Count, |row| row.ranks)
            .column("mean_seconds", "Mean", Seconds, |row| row.mean_seconds)
            .column("min_seconds", "Min", Seconds, |row| row.min_seconds)
            .column("min_rank", "On rank", Id, |row| row.min_rank)
            .column("max_seconds", "Max", Seconds, |row| row.max_seconds)
            .column("max_rank", "On rank", Id, |row| row.max_rank)
            .table,
    ]
}

fn product(sizes: [u32; 3]) -> u64 {
    sizes
        .into_iter()
        .map(u64::from)
        .fold(1, u64::saturating_mul)
}

impl<'a, Row: Copy + 'a> TableBuilder<'a, Row> {
    #[rustfmt::skip]
    fn times(self, of: fn(Row) -> &'a TimeStatistics) -> Self {
        self.column("count", "Count", Count, move |row| of(row).count)
            .column("seconds", "Total", Seconds, move |row| of(row).seconds)
            .column("mean_seconds", "Mean", Seconds, move |row| of(row).mean_seconds)
            .column("min_seconds", "Min", Seconds, move |row| of(row).min_seconds)
            .column("max_seconds", "Max", Seconds, move |row| of(row).max_seconds)
    }

    fn source(self, of: fn(Row) -> &'a SourcePlace) -> Self {
        self.column("file", "File", Text, move |row| of(row).file.as_ref())
            .column("line", "Line", Id, move |row| of(row).line)
    }

    fn device(self, of: fn(Row) -> &'a DevicePlace) -> Self {
        self.column("host", "Host", Text, move |row| &of(row).host)
            .column("card", "Card", Text, move |row| &of(row).card)
            .column("tile", "Tile", Id, move |row| of(row).tile)
    }

    #[rustfmt::skip]
    fn bandwidths(self, of: fn(Row) -> &'a CounterTable) -> Self {
        self.column("bytes_per_second", "Memory", Bandwidth, move |row| of(row).bytes_per_second)
            .column("read_bytes_per_second", "Read", Bandwidth, move |row| of(row).read_bytes_per_second)
            .column("written_bytes_per_second", "Written", Bandwidth, move |row| of(row).written_bytes_per_second)
    }

    #[rustfmt::skip]
    fn reading(self, of: fn(Row) -> &'a CounterRow) -> Self {
        let value = |value: &serde_json::Number| value.as_u64().map_or(value.as_f64().into(), CellValue::Whole);
        let rule = |rule| if rule == Aggregation::Sum { "sum" } else { "mean" };
        self.column("counter", "Counter", Text, move |row| &of(row).name)
            .column("value", "Value", Number, move |row| value(&of(row).value))
            .column("unit", "Unit", Text, move |row| &of(row).unit)
            .column("rule", "Is the", Text, move |row| rule(of(row).rule))
            .column("count", "Of", Count, move |row| of(row).count)
            .column("seconds", "Time", Seconds, move |row| of(row).seconds)
    }
}
