//! The tables of what the devices ran.

use zescore_analysis::summary::{GraphRow, KernelRow};
use zescore_analysis::units::{bandwidth, bytes, percent};

use super::layout::{cell, more};
use super::report::{MOST, TIMES, TOP, TextReport, times};

const TOP_RESOURCES: usize = 3;
const TOP_GRAPHS: usize = 5;

impl TextReport<'_> {
    pub fn kernels(&self) -> Option<String> {
        let rows = self.summary.kernels.iter().map(|row| {
            let [count, total, mean, min, max] = times(&row.times);
            (
                [count, total, percent(row.share), mean, min, max],
                row.short_name.clone(),
            )
        });
        self.layout.table(
            ["Count", "Total", "Share", "Mean", "Min", "Max"],
            "Kernel",
            rows,
            self.limit(TOP),
        )
    }

    /// How the longest kernels were launched and compiled, and where they are.
    pub fn resources(&self) -> Option<String> {
        let longest = self.summary.kernels.iter().take(self.limit(TOP_RESOURCES));
        let rows = longest
            .filter(|row| row.local_bytes.is_some())
            .map(|row: &KernelRow| {
                let [simd, registers] =
                    [row.simd_width, row.registers].map(|it| cell(it, |it| it.to_string()));
                let [spill, private, local] = [row.spill_bytes, row.private_bytes, row.local_bytes]
                    .map(|it| cell(it, |it| bytes(it.into())));
                let name = match row.source.brief() {
                    Some(place) => format!("{} at {place}", row.short_name),
                    None => row.short_name.clone(),
                };
                (
                    [
                        cell(row.launch_sizes(), String::from),
                        simd,
                        registers,
                        spill,
                        private,
                        local,
                    ],
                    name,
                )
            });
        self.layout.table(
            ["Groups", "SIMD", "Registers", "Spill", "Private", "Local"],
            "Kernel",
            rows,
            MOST,
        )
    }

    pub fn copies(&self) -> Option<String> {
        let rows = self.summary.copies.iter().map(|row| {
            let [count, total, ..] = times(&row.times);
            let rate = cell(row.bytes_per_second, bandwidth);
            (
                [count, total, bytes(row.bytes), rate],
                row.direction.clone(),
            )
        });
        self.layout
            .table(["Count", "Total", "Bytes", "Bandwidth"], "Copy", rows, TOP)
    }

    /// By default, only the commands that take a hundredth of the kernels' time.
    pub fn commands(&self) -> Option<String> {
        let least = self
            .summary
            .kernels
            .iter()
            .map(|it| it.times.seconds)
            .sum::<f64>()
            / 100.0;
        let notable = self
            .summary
            .commands
            .iter()
            .filter(|it| self.all || it.times.seconds >= least);
        let rows = notable.map(|row| (times(&row.times), row.name.clone()));
        self.layout.table(TIMES, "Other command", rows, TOP)
    }

    pub fn graphs(&self) -> Vec<Option<String>> {
        let replayed = self
            .summary
            .graphs
            .iter()
            .filter(|graph| graph.times.count > 1);
        let shown = replayed.clone().take(TOP_GRAPHS).map(|it| self.graph(it));
        shown
            .chain([more(replayed.count(), TOP_GRAPHS, "replayed graphs")])
            .collect()
    }

    fn graph(&self, graph: &GraphRow) -> Option<String> {
        let nodes = graph.nodes.iter().map(|node| {
            let name = format!("node {}: {}", node.index, self.names.of(&node.command.name));
            (times(&node.command.times), name)
        });
        let whole = (times(&graph.times), "whole replay".to_owned());
        let title = format!("Graph {}{}", graph.id, self.owner(graph.process));
        self.layout
            .table(TIMES, &title, [whole].into_iter().chain(nodes), MOST)
    }
}
