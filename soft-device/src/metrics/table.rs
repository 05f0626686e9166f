//! The groups and metrics of a Max GPU, by Intel's names, and what each stands for here.

use super::Total;
use Formula::*;

#[derive(Clone, Copy)]
pub enum Formula {
    /// A total, in this unit.
    Count(Total, &'static str),
    /// A count of hardware that this device lacks, in this unit.
    Zero(&'static str),
    Cycles,
    Frequency,
    /// The share of the time in which a kernel ran.
    BusyShare,
    /// The share of the cycles that this total would take, at one a cycle.
    Utilisation(Total),
    /// The share of the time of something that never happens here.
    NoShare,
    Timestamp,
    /// A flag that is set in a report that is to be ignored.
    Lost,
    Address,
}

/// A name, how its value comes about, and a description.
pub type MetricDefinition = (&'static str, Formula, &'static str);

pub struct GroupDefinition {
    pub name: &'static str,
    pub description: &'static str,
    pub rows: &'static [&'static [MetricDefinition]],
}

const BYTES: &str = "bytes";
const EVENTS: &str = "events";

#[rustfmt::skip]
const COMMON: &[MetricDefinition] = &[
    ("GpuTime", Count(Total::Time, "ns"), "The length of the measurement"),
    ("GpuCoreClocks", Cycles, "Core cycles in that time"),
    ("AvgGpuCoreFrequencyMHz", Frequency, "The mean rate of core cycles"),
    ("GpuSliceClocksCount", Cycles, "Slice cycles in that time"),
    ("AvgGpuSliceFrequencyMHz", Frequency, "The mean rate of slice cycles"),
    ("GPU_MEMORY_BYTE_READ", Count(Total::Read, BYTES), "Bytes read from the device's memory"),
    ("GPU_MEMORY_BYTE_WRITE", Count(Total::Written, BYTES), "Bytes written to the device's memory"),
    ("XVE_ACTIVE", BusyShare, "Time in which the vector engines executed instructions"),
    ("XVE_STALL", NoShare, "Time in which they had threads, and all of those waited"),
    ("XVE_BUSY", BusyShare, "Time in which any vector engine had a thread"),
    ("XVE_THREADS_OCCUPANCY_ALL", BusyShare, "How full their thread slots were"),
    ("XVE_COMPUTE_THREAD_COUNT", Count(Total::Threads, EVENTS), "Threads started, one for each sub-group"),
];

#[rustfmt::skip]
const COMPUTE: &[MetricDefinition] = &[
    ("L3_BYTE_READ", Count(Total::Read, BYTES), "Bytes read through the L3 cache"),
    ("L3_BYTE_WRITE", Count(Total::Written, BYTES), "Bytes written through the L3 cache"),
    ("XVE_ATOMIC_ACCESS_COUNT", Count(Total::Atomics, EVENTS), "Atomic operations"),
    ("XVE_BARRIER_MESSAGE_COUNT", Zero(EVENTS), "Arrivals at barriers"),
    ("XVE_INST_EXECUTED_ALU0_ALL", Count(Total::Float, EVENTS), "Instructions of the floating-point pipe"),
    ("XVE_INST_EXECUTED_ALU1_ALL", Zero(EVENTS), "Instructions of the integer pipe"),
    ("XVE_INST_EXECUTED_XMX_ALL", Zero(EVENTS), "Instructions of the matrix pipe"),
    ("XVE_INST_EXECUTED_SEND_ALL", Count(Total::Atomics, EVENTS), "Instructions that send a message"),
    ("XVE_INST_EXECUTED_CONTROL_ALL", Zero(EVENTS), "Jumps"),
    ("XVE_PIPE_ALU0_AND_ALU1_ACTIVE", NoShare, "Time in which the floating-point and integer pipes both worked"),
    ("XVE_PIPE_ALU0_AND_XMX_ACTIVE", NoShare, "Time in which the floating-point and matrix pipes both worked"),
    ("XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION", Utilisation(Total::Float), "Use of the floating-point pipe"),
    ("XVE_INST_EXECUTED_ALU1_ALL_UTILIZATION", NoShare, "Use of the integer pipe"),
    ("XVE_INST_EXECUTED_SEND_ALL_UTILIZATION", Utilisation(Total::Atomics), "Use of the message pipe"),
    ("XVE_INST_EXECUTED_CONTROL_ALL_UTILIZATION", NoShare, "Use of the jump pipe"),
    ("XVE_INST_EXECUTED_XMX_ALL_UTILIZATION", NoShare, "Use of the matrix pipe"),
];

#[rustfmt::skip]
pub const COUNTED: &[GroupDefinition] = &[
    GroupDefinition { name: "ComputeBasic", description: "Engines, pipes and memory", rows: &[COMMON, COMPUTE] },
    GroupDefinition { name: "GpuOffload", description: "Traffic with the host and the other tile", rows: &[COMMON, &[
        ("SYSMEM_BYTE_READ", Count(Total::HostRead, BYTES), "Bytes read from the host's memory"),
        ("SYSMEM_BYTE_WRITE", Count(Total::HostWritten, BYTES), "Bytes written to the host's memory"),
        ("STACK_TO_STACK_DATA_BYTE_RECEIVE", Zero(BYTES), "Bytes from the other tile"),
        ("STACK_TO_STACK_DATA_BYTE_TRANSMIT", Zero(BYTES), "Bytes to the other tile"),
    ]] },
    GroupDefinition { name: "MemProfile", description: "Traffic that the host and other cards cause", rows: &[COMMON, &[
        ("HOST_TO_GPUMEM_BYTE_READ", Zero(BYTES), "Bytes that the host read over the bus"),
        ("HOST_TO_GPUMEM_BYTE_WRITE", Zero(BYTES), "Bytes that the host wrote over the bus"),
        ("SCALEUP_DATA_BYTE_RECEIVE", Zero(BYTES), "Bytes from other cards"),
        ("SCALEUP_DATA_BYTE_TRANSMIT", Zero(BYTES), "Bytes to other cards"),
    ]] },
    GroupDefinition { name: "DataportProfile", description: "Traffic of the engines' data port", rows: &[COMMON, &[
        ("DATAPORT_BYTE_READ", Count(Total::Read, BYTES), "Bytes read through the data port"),
        ("DATAPORT_BYTE_WRITE", Count(Total::Written, BYTES), "Bytes written through the data port"),
    ]] },
    GroupDefinition { name: "L1ProfileReads", description: "Reads of the L1 cache and local memory", rows: &[COMMON, &[
        ("LOAD_STORE_CACHE_BYTE_READ", Count(Total::Read, BYTES), "Bytes read through the L1 cache"),
        ("SLM_BYTE_READ", Zero(BYTES), "Bytes read from shared local memory"),
    ]] },
    GroupDefinition { name: "L1ProfileWrites", description: "Writes to the L1 cache and local memory", rows: &[COMMON, &[
        ("LOAD_STORE_CACHE_BYTE_WRITE", Count(Total::Written, BYTES), "Bytes written through the L1 cache"),
        ("SLM_BYTE_WRITE", Zero(BYTES), "Bytes written to shared local memory"),
    ]] },
    GroupDefinition { name: "L1ProfileSlmBankConflicts", description: "Conflicts in local memory", rows: &[COMMON, &[
        ("SLM_BANK_CONFLICT_COUNT", Zero(EVENTS), "Accesses that met in one bank of shared local memory"),
    ]] },
];

/// The metrics that end a counted group, and describe the report itself.
#[rustfmt::skip]
pub const INFORMATION: &[MetricDefinition] = &[
    ("QueryBeginTime", Timestamp, "When a query began, or when a sample was taken"),
    ("ReportReason", Zero(""), "Why the report was taken"),
];
pub const QUERY_INFORMATION: &[MetricDefinition] =
    &[("ReportLost", Lost, "The report is to be ignored")];

#[rustfmt::skip]
pub const STALLS: GroupDefinition = GroupDefinition { name: "EuStallSampling", description: "Where threads wait", rows: &[&[
    ("IP", Address, "An instruction"),
    ("Active", Zero("Events"), "Samples in which it ran"),
    ("SendStall", Zero("Events"), "Samples in which it waited for a message"),
]] };
