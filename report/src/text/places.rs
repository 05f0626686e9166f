//! The tables of processes, queues and devices.

use zescore_analysis::summary::ProcessRow;
use zescore_analysis::units::{bytes, percent, quantity, seconds};

use super::layout::cell;
use super::report::{MOST, TextReport};

/// A node with six cards has so many tiles.
const TOP_DEVICES: usize = 12;

impl TextReport<'_> {
    /// Which rank is on which tile.
    pub fn placements(&self) -> Option<String> {
        let rows = self.summary.placements.iter().filter_map(|row| {
            let process = self.summary.processes.get(row.process)?;
            let pid =
                (row.rank.is_none() && self.summary.processes.len() > 1).then_some(process.pid);
            let [rank, pid, tile] =
                [row.rank, pid, row.device.tile].map(|it| cell(it, |it| it.to_string()));
            let mpi = cell(
                Some(process.host_time.mpi_seconds).filter(|&it| it > 0.0),
                seconds,
            );
            let cells = [
                rank,
                pid,
                seconds(row.busy_seconds),
                mpi,
                cell(row.peak_bytes, bytes),
                tile,
                row.device.card.clone(),
            ];
            Some((cells, row.device.host.clone()))
        });
        let headings = ["Rank", "Pid", "Busy", "MPI", "Peak memory", "Tile", "Card"];
        self.layout
            .table(headings, "Host", rows, self.limit(TOP_DEVICES))
    }

    pub fn energy(&self) -> Option<String> {
        let rows = self.summary.energy.iter().map(|row| {
            let frequency = cell(row.mean_megahertz, |it| format!("{it:.0} MHz"));
            let (joules, watts) = (quantity(row.joules), quantity(row.mean_watts));
            (
                [
                    format!("{joules} J"),
                    seconds(row.seconds),
                    format!("{watts} W"),
                    frequency,
                ],
                row.device.to_string(),
            )
        });
        self.layout.table(
            ["Energy", "In", "Mean power", "Frequency"],
            "Device",
            rows,
            self.limit(TOP_DEVICES),
        )
    }

    pub fn processes(&self) -> Option<String> {
        let processes = Some(&self.summary.processes).filter(|it| it.len() > 1)?;
        let rows = processes.iter().enumerate().map(|(index, process)| {
            let ProcessRow {
                program, host, pid, ..
            } = process;
            let rank = process
                .rank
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
        self.layout
            .table(["Time", "Kernels", "Copies"], "Process", rows, MOST)
    }

    pub fn queues(&self) -> Option<String> {
        let mut used: Vec<_> = self
            .summary
            .queues
            .iter()
            .filter(|queue| queue.count > 0)
            .collect();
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
            (
                cells,
                format!(
                    "{}{} on {}",
                    queue.name,
                    self.owner(queue.process),
                    queue.device
                ),
            )
        });
        self.layout
            .table(["Count", "Busy", "Idle", "Load"], "Queue", rows, MOST)
    }

    pub fn devices(&self) -> Option<String> {
        let mut devices: Vec<_> = self.findings.devices.iter().collect();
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
        self.layout.table(
            ["Busy", "Idle", "Load", "Before", "After"],
            "Device",
            rows,
            MOST,
        )
    }
}

fn load(busy: f64, idle: f64) -> String {
    percent(busy / (busy + idle).max(f64::MIN_POSITIVE))
}
