//! Sums a recording up into a [`Summary`].

use std::collections::{BTreeMap, HashSet};

use zescore_journal::call_tree::{CallNode, VisitTotals};
use zescore_journal::definitions::{Annotation, Role};
use zescore_journal::event::Direction;

use super::call_tree::MergedCallTree;
use super::model::{
    CopyRow, GraphNodeRow, GraphRow, LossRow, OperationCounts, ProcessRow, QueueRow, RegionRow,
    Summary, UnfinishedRegion,
};
use super::rows::TimeStatistics;
use super::{calls, counters, devices, filter_proposal, host_time, kernels, unmatched_rules};
use crate::category::Category;
use crate::read::{self, Interruption, Recording};

pub const NOTHING_MEASURED: &str = "nothing was measured: \
    the program used no GPU, or found no loader or driver for one; `zescore doctor` tells which";
const NOTHING_RECORDED: &str = "nothing was recorded: \
    the SCOREP_*_ENABLE variables select none of the program's calls";
const NOTHING_STORED: &str = "nothing was recorded: the program has stored no event; if it still runs, use `zescore finalize` afterwards";

impl Summary {
    pub fn of(recording: &Recording) -> Self {
        let (tally, clock) = (Summarizer(recording), recording.clock);
        let (accounting, paths) = (recording.accounting(), MergedCallTree::of(recording));
        let losses = accounting.losses.iter().map(|(loss, &count)| LossRow {
            reason: loss.reason().to_owned(),
            count,
        });
        let kernels = kernels::rows(recording, tally.by_name(Category::Kernel));
        let processes: Vec<_> = recording
            .processes
            .iter()
            .map(|p| tally.process(p))
            .collect();
        let placements = devices::placements(recording);
        let kernel_counters = counters::of_kernels(recording, &kernels);
        let counter_samples = counters::of_samples(recording);
        let of_counters = counters::notices(&kernel_counters, &counter_samples);
        let mut summary = Self {
            version: Self::VERSION,
            creator: crate::CREATOR.to_owned(),
            complete: recording.is_complete(),
            seconds: clock.seconds(clock.end.since(clock.start)),
            operations: OperationCounts {
                submitted: accounting.submitted,
                recorded: accounting.recorded,
                filtered: accounting.filtered,
                lost: accounting.lost(),
                late: accounting.late,
                adjusted: accounting.adjusted,
            },
            losses: losses.collect(),
            notices: [tally.notices(), of_counters].concat(),
            time: Some(host_time::of_run(recording, &processes, &placements)),
            mpi_wait: host_time::mpi_wait(recording),
            shared_devices: devices::shared(recording, &placements),
            energy: devices::energy(recording),
            placements,
            processes,
            kernels,
            kernel_counters,
            counter_samples,
            copies: tally.copies(),
            commands: tally.by_name(Category::Command),
            calls: calls::rows(recording, &paths, tally.by_name(Category::Call)),
            queues: tally.queues(),
            graphs: tally.graphs(),
            functions: paths.functions(clock),
            call_paths: paths.rows(clock),
            // Beside Score-P, most events are not ours to count.
            trace_estimate: (!recording.is_empty()
                && recording
                    .regions
                    .iter()
                    .all(|region| !region.role.is_foreign()))
            .then(|| filter_proposal::estimate(recording, &paths)),
        };
        summary.derive_kernel_columns();
        summary
    }
}

struct Summarizer<'a>(&'a Recording);

impl Summarizer<'_> {
    /// Gives the category whose table has `node`, if any table may have it.
    fn table(&self, node: &CallNode) -> Option<Category> {
        let role = self.0.region(node.key.region).role;
        match Category::of(role) {
            // A parameter's visits are counted with its region, and a replay's time with its nodes.
            _ if node.key.parameter.is_some() || role == Role::Replay => None,
            // The table of copies has a row for each direction.
            _ if node.key.direction.is_some() => Some(Category::Copy),
            Category::Copy => Some(Category::Command),
            category => Some(category),
        }
    }

    /// Gives the call paths of `processes` that belong in `table`.
    fn rows<'p>(
        &self,
        processes: &'p [read::Process],
        table: Category,
    ) -> impl Iterator<Item = &'p CallNode> {
        let trees = processes.iter().flat_map(|process| &process.profile.trees);
        let nodes = trees.flat_map(|tree| tree.nodes());
        nodes.filter(move |node| self.table(node) == Some(table))
    }

    fn notices(&self) -> Vec<String> {
        let Recording {
            processes,
            unreadable,
            ..
        } = self.0;
        let notices = processes.iter().flat_map(|p| &p.notices).chain(unreadable);
        let mut seen = HashSet::new();
        let mut notices: Vec<_> = notices.filter(|&text| seen.insert(text)).cloned().collect();
        if !self.0.is_empty() {
            notices.extend(self.0.absent_ranks());
            notices.extend(unmatched_rules::describe(self.0));
        } else if notices.is_empty() {
            let why = match self.0.is_complete() {
                // A rank starts its journal with MPI, before it is known to use a device.
                true if processes
                    .iter()
                    .all(|p| p.annotation(None, Annotation::SOURCE).is_none()) =>
                {
                    NOTHING_MEASURED
                }
                true => NOTHING_RECORDED,
                false if processes.iter().all(|it| it.flaw.is_none()) => {
                    return self.0.absent_ranks();
                }
                false => NOTHING_STORED,
            };
            notices.push(why.to_owned());
        }
        notices
    }

    fn process(&self, process: &read::Process) -> ProcessRow {
        let seconds_in = |table| {
            let mut sum = VisitTotals::default();
            let rows = self.rows(std::slice::from_ref(process), table);
            rows.for_each(|node| sum.add(&node.values));
            self.0.clock.seconds(sum.time)
        };
        let Interruption { open, in_flight } = &process.interruption;
        let unfinished = |location: &String, region| UnfinishedRegion {
            location: location.clone(),
            name: self.0.region(region).name.clone(),
        };
        ProcessRow {
            program: self.0.region(process.program).name.clone(),
            host: self.0.hosts[process.host].name.clone(),
            pid: process.pid,
            seconds: self.0.clock.seconds(process.end.since(process.start)),
            paused_seconds: (self.0.clock)
                .seconds(process.paused_within((process.start, process.end))),
            kernel_seconds: seconds_in(Category::Kernel),
            copy_seconds: seconds_in(Category::Copy),
            host_time: host_time::of_process(self.0, process),
            incomplete: process.flaw.clone(),
            rank: process.job.as_ref().map(|job| job.rank),
            open: open
                .iter()
                .map(|&(thread, id)| unfinished(&process.locations[thread.index()].name, id))
                .collect(),
            in_flight: in_flight
                .iter()
                .map(|&(queue, id)| unfinished(&process.queues[queue.index()].name, id))
                .collect(),
        }
    }

    fn by_name(&self, table: Category) -> Vec<RegionRow> {
        let mut sums = BTreeMap::<&str, VisitTotals>::new();
        for node in self.rows(&self.0.processes, table) {
            let name = &self.0.region(node.key.region).name;
            sums.entry(name).or_default().add(&node.values);
        }
        let mut rows: Vec<_> = sums
            .iter()
            .map(|(name, sum)| self.named(name, sum))
            .collect();
        rows.sort_by(|a, b| b.times.seconds.total_cmp(&a.times.seconds));
        rows
    }

    fn copies(&self) -> Vec<CopyRow> {
        let mut sums = BTreeMap::<Direction, VisitTotals>::new();
        for node in self.rows(&self.0.processes, Category::Copy) {
            if let Some(direction) = node.key.direction {
                sums.entry(direction).or_default().add(&node.values);
            }
        }
        let rows = sums.into_iter().map(|(direction, sum)| {
            let times = self.times(&sum);
            CopyRow {
                direction: direction.name().to_owned(),
                bytes: sum.bytes,
                bytes_per_second: (sum.time > 0).then(|| sum.bytes as f64 / times.seconds),
                times,
            }
        });
        rows.collect()
    }

    fn queues(&self) -> Vec<QueueRow> {
        let mut rows = Vec::new();
        for (rank, process) in self.0.processes.iter().enumerate() {
            for (queue, totals) in process.queues.iter().zip(&process.totals) {
                let device = process.contexts[queue.context.index()].device;
                let paused = totals.active.map_or(0, |it| process.paused_within(it));
                rows.push(QueueRow {
                    process: rank,
                    name: queue.name.clone(),
                    device: self.0.device(process, device).model.clone(),
                    count: totals.accounting.recorded,
                    busy_seconds: self.0.clock.seconds(totals.busy),
                    idle_seconds: self.0.clock.seconds(totals.idle().saturating_sub(paused)),
                });
            }
        }
        rows
    }

    fn graphs(&self) -> Vec<GraphRow> {
        let mut rows = Vec::new();
        for (rank, process) in self.0.processes.iter().enumerate() {
            for (id, graph) in &process.profile.graphs {
                let nodes = graph
                    .nodes
                    .iter()
                    .map(|(&(index, region), sum)| GraphNodeRow {
                        index,
                        command: self.named(&self.0.region(region).name, sum),
                    });
                rows.push(GraphRow {
                    process: rank,
                    id: id.0,
                    times: self.times(&graph.runs),
                    nodes: nodes.collect(),
                });
            }
        }
        rows.sort_by(|a, b| b.times.seconds.total_cmp(&a.times.seconds));
        rows
    }

    fn named(&self, name: &str, sum: &VisitTotals) -> RegionRow {
        RegionRow {
            name: name.to_owned(),
            times: self.times(sum),
        }
    }

    fn times(&self, sum: &VisitTotals) -> TimeStatistics {
        let seconds = |ticks| self.0.clock.seconds(ticks);
        TimeStatistics {
            count: sum.visits,
            seconds: seconds(sum.time),
            mean_seconds: seconds(sum.time) / sum.visits.max(1) as f64,
            min_seconds: seconds(sum.min_time),
            max_seconds: seconds(sum.max_time),
        }
    }
}
