//! What the presets stand for, by the names of all generations of Intel's GPUs.

use std::collections::BTreeMap;

use zescore_adapter::counters::{CounterGroup, Preset};

/// The group that has most of all presets, so that they can be mixed.
const USUAL: &str = "ComputeBasic";

fn candidates(preset: Preset) -> &'static str {
    match preset {
        Preset::Overview => {
            "GpuTime AvgGpuCoreFrequencyMHz XVE_BUSY GPU_BUSY GpuBusy XVE_ACTIVE XveActive EuActive
            XVE_STALL XveStall EuStall XVE_THREADS_OCCUPANCY_ALL XveThreadOccupancy EuThreadOccupancy
            GPU_MEMORY_BYTE_READ GPU_MEMORY_BYTE_WRITE GtiReadThroughput GtiWriteThroughput"
        }
        Preset::Memory => {
            "GPU_MEMORY_BYTE_READ GPU_MEMORY_BYTE_WRITE GtiReadThroughput GtiWriteThroughput
            L3_BYTE_READ L3_BYTE_WRITE L3_HIT L3_MISS L3ShaderThroughput SLM_BYTE_READ SLM_BYTE_WRITE
            SlmBytesRead SlmBytesWritten SlmReads SlmWrites"
        }
        Preset::Compute => {
            "XVE_ACTIVE XveActive EuActive XVE_STALL XveStall EuStall XVE_THREADS_OCCUPANCY_ALL
            XveThreadOccupancy EuThreadOccupancy XVE_COMPUTE_THREAD_COUNT CsThreads
            XVE_INST_EXECUTED_ALU0_ALL XVE_INST_EXECUTED_ALU1_ALL XVE_INST_EXECUTED_SEND_ALL
            XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION XVE_INST_EXECUTED_ALU1_ALL_UTILIZATION
            FpuActive EmActive SendActive Fpu0Active Fpu1Active EuSendActive"
        }
        // From Xe2 on, the matrix pipe is called ALU2.
        Preset::Tensor => {
            "XVE_INST_EXECUTED_XMX_ALL XVE_INST_EXECUTED_XMX_ALL_UTILIZATION
            XVE_PIPE_ALU0_AND_XMX_ACTIVE XVE_INST_EXECUTED_ALU2_ALL
            XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION XVE_PIPE_ALU0_AND_ALU2_ACTIVE XmxActive
            XveFpuXmxActive"
        }
    }
}

/// Gives the counters of each preset. A preset is cut down to what one group has of it, so that it
/// takes one pass.
pub fn of(groups: &[CounterGroup]) -> BTreeMap<Preset, Vec<String>> {
    let within = |preset, group: &CounterGroup| -> Vec<_> {
        let names = candidates(preset).split_whitespace();
        let found = names.filter(|name| group.find(name).is_some());
        found.map(str::to_owned).collect()
    };
    let best = |preset| {
        let rated = groups.iter().rev().map(|group| {
            let names = within(preset, group);
            (
                (!names.is_empty() && group.name == USUAL, names.len()),
                names,
            )
        });
        let best = rated.max_by_key(|(rating, _)| *rating);
        (preset, best.map(|(_, names)| names).unwrap_or_default())
    };
    Preset::ALL.map(best).into()
}

#[cfg(test)]
mod tests {
    use zescore_adapter::counters::{Aggregation, Counter, Sampling};

    use super::*;

    fn group(name: &str, counters: &str) -> CounterGroup {
        let counter = |name: &str| Counter {
            name: name.to_owned(),
            description: String::new(),
            unit: String::new(),
            rule: Aggregation::Sum,
            meaning: None,
        };
        CounterGroup {
            name: name.to_owned(),
            description: String::new(),
            sampling: Sampling::Kernel,
            domain: Some(0),
            counters: counters.split(' ').map(counter).collect(),
            submetrics: Vec::new(),
        }
    }

    #[test]
    fn a_preset_stays_within_one_group_of_an_older_gpu() {
        let presets = of(&[
            group("RenderBasic", "GpuTime GpuBusy EuActive EuStall"),
            group("ComputeBasic", "GpuTime EuActive"),
            group("Slm", "GpuTime SlmBytesRead"),
            group("Gti", "GpuTime GtiReadThroughput GtiWriteThroughput"),
        ]);
        assert_eq!(presets[&Preset::Overview], ["GpuTime", "EuActive"]);
        assert_eq!(
            presets[&Preset::Memory],
            ["GtiReadThroughput", "GtiWriteThroughput"]
        );
        assert!(presets[&Preset::Tensor].is_empty());
    }
}
