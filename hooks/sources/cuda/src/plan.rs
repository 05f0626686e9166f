//! What is done at the calls of each function. That is worked out once, at the first.

use std::sync::OnceLock;

use zescore_adapter::config::Classes;
use zescore_adapter::record::RegionRef;
use zescore_cupti::{Api, Function, Purpose};

use crate::ledger::Kind;
use crate::tool::Tool;

pub struct Plans(Box<[OnceLock<Plan>]>);

pub struct Plan {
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
}

impl Tool {
    #[inline(always)]
    pub fn plan(&self, function: &Function) -> &Plan {
        self.plans.0[function.index].get_or_init(|| Plan {
            region: self.regions.call(function),
            part: self.part(function),
            may_wait: function.api == Api::Driver
                && matches!(
                    function.purpose,
                    Purpose::Wait | Purpose::Transfer | Purpose::Free
                ),
            waits: match function.purpose {
                Purpose::Transfer => {
                    function.name.contains("DtoH") && !function.name.contains("Async")
                }
                purpose => purpose == Purpose::Wait,
            },
        })
    }

    /// Whether the calls of `function` are recorded, or mean something to us even if they are not.
    pub fn needs(&self, function: &Function) -> bool {
        self.regions.is_on(function)
            || matches!(self.part(function), Part::Submits(_) | Part::Watched)
    }

    fn part(&self, function: &Function) -> Part {
        let records = |classes| self.records(classes);
        let part = match function.purpose {
            Purpose::Launch if records(Classes::KERNEL) => Part::Submits(Kind::Kernel),
            Purpose::Transfer if records(Classes::MEMCPY) => Part::Submits(Kind::Transfer),
            Purpose::Replay if records(Classes::KERNEL | Classes::MEMCPY) => {
                Part::Submits(Kind::Graph)
            }
            Purpose::Allocate(_) | Purpose::Free if records(Classes::MALLOC) => Part::Watched,
            Purpose::BeginCapture | Purpose::EndCapture if self.counting.is_some() => Part::Watched,
            Purpose::Wait => Part::Watched,
            _ => Part::Plain,
        };
        match (function.api, part) {
            (Api::Driver, part) => part,
            (Api::Runtime, Part::Submits(_)) => Part::Source,
            (Api::Runtime, _) => Part::Plain,
        }
    }
}
