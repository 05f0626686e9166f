//! What is done at the calls of each function. That is worked out once, at the first.

use std::ffi::CString;
use std::sync::OnceLock;

use zescore_adapter::record::RegionRef;
use zescore_cupti::Function;

use crate::matcher::LaunchKind;

pub struct CallHandlings(Box<[OnceLock<CallHandling>]>);

pub struct CallHandling {
    /// The name that subscribers are given.
    pub name: CString,
    /// The call's region, or `None` if it is filtered or its class is off.
    pub region: Option<RegionRef>,
    pub role: CallRole,
    /// Work may have finished when the call returns.
    pub may_wait: bool,
    /// The program knows of finished work when the call returns.
    pub waits: bool,
}

/// What a call means for device work. The runtime does all its work through the driver, so only the
/// driver's calls are looked into.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum CallRole {
    /// A call of the runtime's under which work is submitted.
    RuntimeSubmits,
    /// A call of the driver's that submits work.
    Submits(LaunchKind),
    /// Another call of the driver's that means something to us.
    Watched,
    Plain,
}

impl CallHandlings {
    pub fn new() -> Self {
        Self((0..Function::COUNT).map(|_| OnceLock::new()).collect())
    }

    #[inline(always)]
    pub fn get(&self, function: &Function, make: impl FnOnce() -> CallHandling) -> &CallHandling {
        self.0[function.index].get_or_init(make)
    }
}
