//! What to look at: where devices were idle and why, and how unequal the ranks are.
//!
//! The trace is streamed once for each device, and the devices are examined in parallel.

mod advice;
mod device;
mod imbalance;
mod launches;
mod model;
mod pauses;
mod sweep;
mod thread;

use anyhow::{Context, Result};

pub use model::*;

use crate::summary::Summary;
use crate::trace::TraceResult;
use crate::words::counted;

impl Findings {
    /// Examines a measurement. Without a trace, it finds only what the summary shows.
    pub fn of(summary: &Summary, trace: &TraceResult) -> Result<Self> {
        let mut findings = match trace {
            Ok(recording) => device::examine_all(recording).context("cannot read the trace")?,
            Err(_) => Self::default(),
        };
        findings.imbalance = imbalance::of(&summary.processes);
        findings.advice = advice::of(summary, &findings);
        if summary.operations.submitted > 0 {
            findings.limits = limits(summary, trace);
        }
        Ok(findings)
    }
}

/// Says what could not be examined, and why.
fn limits(summary: &Summary, trace: &TraceResult) -> Vec<String> {
    const SUBJECT: &str = "Idle time, launch-bound stretches and lone copies";
    let recording = match trace {
        Ok(recording) => recording,
        Err(reason) => return vec![format!("{SUBJECT} need a trace: {reason}.")],
    };
    let mut limits = Vec::new();
    if summary.complete && !recording.is_complete() {
        limits.push(format!(
            "{SUBJECT} are incomplete: journals have been damaged since the results were written."
        ));
    }
    let (examined, all) = (recording.processes.len(), summary.processes.len());
    if examined < all {
        limits.push(format!(
            "{SUBJECT} are those of {examined} of {all} processes; --all reads every journal that is there."
        ));
    }
    if recording.processes.iter().any(|it| !it.is_traced) {
        limits.push(format!(
            "{SUBJECT} are those of the traced ranks; the work of others counts as idle."
        ));
    }
    if !summary.kernel_counters.is_empty() {
        limits
            .push("Reading counters for each kernel has lengthened the gaps between them.".into());
    }
    let unseen = summary.operations.lost + summary.operations.filtered;
    if summary.processes.iter().any(|it| it.paused_seconds > 0.0) {
        limits.push(format!(
            "{SUBJECT} leave out the time during which recording was off. \
             Operations that were filtered or lost at other times count as idle."
        ));
    } else if unseen > 0 {
        let unseen = counted(unseen, "operation", "operations");
        limits.push(format!(
            "The trace lacks {unseen} (filtered or lost), whose time counts as idle."
        ));
    }
    limits
}
