//! The presets, as groups of their own.
//!
//! What a preset can hold depends on the chip and on the way of sampling: samples have to come
//! from one pass, and some metrics exist only for them.

use zescore_adapter::counters::{Counter, CounterGroup, Meaning, Preset, Sampling};

const READ: &str = "dram__bytes_read.sum dram__bytes_op_read.sum dram__read_bytes.sum";
const WRITTEN: &str = "dram__bytes_write.sum dram__bytes_op_write.sum dram__write_bytes.sum";
const BUSY: &str = "sm__cycles_active.avg.%";

/// The metrics of a preset, the most important first. Each entry lists names of one thing, of which
/// the first that the chip has is taken. `%` stands for the percentage of the peak.
fn candidates(preset: Preset, sampling: Sampling) -> &'static [&'static str] {
    match (preset, sampling) {
        (Preset::Overview, Sampling::Kernel) => &[
            READ,
            WRITTEN,
            BUSY,
            "sm__warps_active.avg.%",
            "sm__inst_executed.sum",
        ],
        (Preset::Overview, Sampling::Time) => {
            &[READ, WRITTEN, BUSY, "sm__inst_executed_realtime.sum"]
        }
        (Preset::Memory, Sampling::Kernel) => &[
            READ,
            WRITTEN,
            "dram__throughput.avg.%",
            "lts__t_sector_hit_rate.pct",
            "l1tex__t_sector_hit_rate.pct",
        ],
        (Preset::Memory, Sampling::Time) => &[
            READ,
            WRITTEN,
            "dram__throughput.avg.%",
            "pcie__read_bytes.sum",
            "pcie__write_bytes.sum",
        ],
        (Preset::Compute, Sampling::Kernel) => &[
            BUSY,
            "sm__inst_executed.sum",
            "sm__pipe_fma_cycles_active.avg.%",
            "sm__pipe_fp64_cycles_active.avg.%",
            "sm__pipe_alu_cycles_active.avg.%",
        ],
        (Preset::Compute, Sampling::Time) => &[
            BUSY,
            "sm__inst_executed_realtime.sum",
            "sm__inst_executed_pipe_fma_realtime.sum",
            "sm__pipe_fp64_cycles_active_realtime.avg.%",
            "sm__inst_executed_pipe_alu_realtime.sum",
        ],
        (Preset::Tensor, Sampling::Kernel) => &[
            "sm__pipe_tensor_cycles_active.avg.%",
            "sm__inst_executed_pipe_tensor.sum",
            BUSY,
        ],
        (Preset::Tensor, Sampling::Time) => &[
            "sm__pipe_tensor_cycles_active_realtime.avg.% sm__pipe_tensor_cycles_active.avg.%",
            BUSY,
        ],
    }
}

pub(crate) fn group_name(preset: Preset) -> String {
    format!("preset_{}", preset.name())
}

/// What the metric of this name, with or without its suffix, stands for on any device.
pub(crate) fn meaning(name: &str) -> Option<Meaning> {
    let is_in = |names: &str| {
        names
            .split(' ')
            .any(|n| n == name || n.strip_suffix(".sum") == Some(name))
    };
    match name {
        _ if is_in(READ) => Some(Meaning::BytesRead),
        _ if is_in(WRITTEN) => Some(Meaning::BytesWritten),
        _ => (name == spelled_out(BUSY)).then_some(Meaning::Busy),
    }
}

fn spelled_out(name: &str) -> String {
    name.replace('%', "pct_of_peak_sustained_elapsed")
}

/// As much of `preset` as `groups` have and `fits`.
pub(crate) fn group(
    preset: Preset,
    sampling: Sampling,
    groups: &[CounterGroup],
    fits: impl Fn(&[&str]) -> bool,
) -> CounterGroup {
    let find = |name: &str| {
        let name = spelled_out(name);
        let (group, (index, form)) = groups.iter().find_map(|g| Some((g, g.find(&name)?)))?;
        Some(Counter {
            meaning: meaning(&name),
            ..group.form(index, form)
        })
    };
    let candidates = candidates(preset, sampling).iter();
    let found: Vec<_> = candidates
        .filter_map(|names| names.split(' ').find_map(find))
        .collect();
    let fits = |counters: &[Counter]| fits(&counters.iter().map(|c| &*c.name).collect::<Vec<_>>());
    let mut counters = Vec::new();
    if fits(&found) {
        counters = found;
    } else {
        for counter in found {
            counters.push(counter);
            counters.truncate(counters.len() - usize::from(!fits(&counters)));
        }
    }
    CounterGroup {
        name: group_name(preset),
        description: format!("What the preset `{}` measures", preset.name()),
        sampling,
        domain: None,
        counters,
        submetrics: Vec::new(),
    }
}
