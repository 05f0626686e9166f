//! What a call that submits work hands to its queue.

use std::sync::Arc;

use level_zero_sys::ze_kernel_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::definitions::{GraphId, RegionId};
use zescore_adapter::event::Detail;
use zescore_adapter::record::{CompletionToken, Submission};

use super::device_waits::DeviceWait;
use super::probe::TimestampProbe;
use super::timed_event::TimedEvent;
use crate::counters::PendingValues;
use crate::objects::Milestone;

/// What a device is to do.
#[derive(Clone, Copy)]
pub struct Command {
    /// This is `None` if the command is filtered.
    pub region: Option<RegionId>,
    pub detail: Detail,
    /// The kernel that it launches, or null.
    pub kernel: ze_kernel_handle_t,
    /// The callback API's id for it, which is 0 until a subscriber needs one.
    pub id: u64,
}

impl Command {
    pub fn new(region: Option<RegionId>, detail: Detail) -> Self {
        Self {
            region,
            detail,
            kernel: ze_kernel_handle_t::NULL,
            id: 0,
        }
    }
}

/// What is to become of an operation, as far as its submission tells.
#[derive(Clone, Copy)]
pub enum Disposition {
    Timed(RegionId, Detail),
    Filtered,
    Lost(Loss),
}

impl Disposition {
    /// `command` is `None` if the operation is not to be timed. It `is_displaced` if another tool has
    /// replaced our event, which that tool then signals by a later command.
    pub fn of(
        command: Option<Command>,
        probe: &Result<TimestampProbe, Loss>,
        is_displaced: bool,
    ) -> Self {
        match (command.and_then(|it| Some((it.region?, it.detail))), probe) {
            (None, _) => Self::Filtered,
            (Some(_), Err(loss)) => Self::Lost(*loss),
            (Some(_), Ok(TimestampProbe::Event(_) | TimestampProbe::Marked(..)))
                if is_displaced =>
            {
                Self::Lost(Loss::OtherTool)
            }
            (Some((region, detail)), Ok(_)) => Self::Timed(region, detail),
        }
    }
}

/// Something that the device does, and that we have to see the end of.
pub struct PendingCommand {
    pub at: Milestone,
    pub probe: TimestampProbe,
    /// Events of ours that the device reads until then.
    #[expect(dead_code, reason = "they are only kept from reuse")]
    pub keeps: Vec<Arc<TimedEvent>>,
}

impl PendingCommand {
    pub fn new(at: Milestone, probe: TimestampProbe) -> Self {
        let keeps = Vec::new();
        Self { at, probe, keeps }
    }
}

/// An operation that the driver has taken.
pub struct Launch {
    pub disposition: Disposition,
    pub watch: Option<PendingCommand>,
    pub token: Option<CompletionToken>,
    pub counter_values: Option<Box<PendingValues>>,
}

/// One run of a recording.
pub struct SubmittedReplay {
    pub graph: GraphId,
    /// The region of the run as a whole.
    pub region: RegionId,
    pub in_order: bool,
    pub nodes: Vec<Launch>,
}

pub enum Submitted {
    Launch(Launch, Submission),
    Run(SubmittedReplay, Submission),
    /// A command that is no operation, but whose end we have to see.
    Untimed(PendingCommand),
    Wait(DeviceWait),
}
