//! What the command knows of the MPI source: the groups of calls that can be switched on and off.

use zescore_adapter::config::{self, BadVariable};
use zescore_setup::{Setup, Variable};

pub const ENABLE_GROUPS: &str = "SCOREP_MPI_ENABLE_GROUPS";

pub static SETUP: Setup = Setup {
    variables: &[Variable {
        name: ENABLE_GROUPS,
        default: "default",
        help: "The MPI calls to record: cg, coll, env, io, p2p, rma and topo (together: default), \
               err, ext, misc, perf, spawn, type, polling; all or none",
        check: || groups().map(drop),
    }],
    ..Setup::new("MPI", "MPI")
};

/// The bit of each of Score-P's groups.
pub mod group {
    pub const CG: u32 = 1;
    pub const COLL: u32 = 1 << 1;
    pub const ENV: u32 = 1 << 2;
    pub const ERR: u32 = 1 << 3;
    pub const EXT: u32 = 1 << 4;
    pub const IO: u32 = 1 << 5;
    pub const MISC: u32 = 1 << 6;
    pub const P2P: u32 = 1 << 7;
    pub const PERF: u32 = 1 << 8;
    pub const RMA: u32 = 1 << 9;
    pub const SPAWN: u32 = 1 << 10;
    pub const TOPO: u32 = 1 << 11;
    pub const TYPE: u32 = 1 << 12;
    /// Tests and probes that find nothing.
    pub const POLLING: u32 = 1 << 13;
    /// The calls that start and complete requests. They go with any group that makes requests.
    pub const REQUEST: u32 = 1 << 14;
}

use group::*;

const DEFAULT: u32 = CG | COLL | ENV | IO | P2P | RMA | TOPO;

#[rustfmt::skip]
const NAMES: [(&str, u32); 18] = [
    ("all", REQUEST - 1), ("default", DEFAULT), ("cg", CG), ("coll", COLL), ("env", ENV),
    ("err", ERR), ("ext", EXT), ("io", IO), ("misc", MISC), ("p2p", P2P), ("perf", PERF),
    ("rma", RMA), ("spawn", SPAWN), ("topo", TOPO), ("type", TYPE), ("polling", POLLING),
    ("xreqtest", POLLING),
    // Non-blocking operations always have their full records.
    ("xnonblock", 0),
];

pub fn groups() -> Result<u32, BadVariable> {
    let chosen = config::read(ENABLE_GROUPS, |text| config::bitset(text, &NAMES))?;
    Ok(match chosen.unwrap_or(DEFAULT) {
        groups if groups & DEFAULT & !ENV == 0 => groups,
        groups => groups | REQUEST,
    })
}
