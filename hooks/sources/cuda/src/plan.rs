//! What is done at the calls of each function. That is worked out once, at the first.

use std::ffi::CString;
use std::sync::OnceLock;

use zescore_adapter::record::RegionRef;
use zescore_cupti::Function;

use crate::ledger::Kind;

pub struct Plans(Box<[OnceLock<Plan>]>);

pub struct Plan {
    /// The name that subscribers are given.
    pub name: CString,
    /// `None` if it is filtered or its class is off.
    pub region: Option<RegionRef>,
    pub part: Part,
    /// Work may have finished when it returns.
    pub may_wait: bool,
    /// The program knows of finished work when it returns.
    pub waits: bool,
}

/// The runtime does all its work through the driver, so only the driver's calls are looked into.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Part {
    /// A call of the runtime's under which work is submitted.
    Source,
    /// A call of the driver's that submits work.
    Submits(Kind),
    /// Another call of the driver's that means something to us.
    Watched,
    Plain,
}

impl Plans {
    pub fn new() -> Self {
        Self((0..Function::COUNT).map(|_| OnceLock::new()).collect())
    }

    #[inline(always)]
    pub fn get(&self, function: &Function, make: impl FnOnce() -> Plan) -> &Plan {
        self.0[function.index].get_or_init(make)
    }
}
