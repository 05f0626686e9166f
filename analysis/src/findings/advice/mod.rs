//! Puts the findings that matter into words. Every share is of the run time, and no sentence adds up
//! the times of several devices.

mod of_summary;
mod of_trace;
mod wording;

use super::model::{Advice, Findings};
use crate::summary::Summary;
use wording::{LEAST_SHARE, Wording};

pub fn of(summary: &Summary, findings: &Findings) -> Vec<Advice> {
    let wording = Wording::new(summary, findings);
    let topics = [
        of_trace::idle,
        of_trace::unused,
        of_trace::launch_bound,
        of_trace::lone_copies,
        of_summary::imbalance,
        of_summary::jit,
        of_summary::spills,
        of_summary::shared_device,
    ];
    let mut all: Vec<_> = topics.iter().filter_map(|topic| topic(&wording)).collect();
    all.retain(|advice| advice.share >= LEAST_SHARE);
    all.sort_by(|a, b| b.share.total_cmp(&a.share));
    all
}
