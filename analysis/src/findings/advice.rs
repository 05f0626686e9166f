//! Puts the findings that matter into words.

use super::model::{Advice, DeviceRow, Findings, IdleCall, OUTSIDE, Topic};
use crate::units::{bytes, percent, quantity, seconds};
use crate::words::{counted, shortened};

/// A finding that takes a smaller share of the time than this is in the tables only.
const LEAST_SHARE: f64 = 0.01;
const MOST_CALLS: usize = 3;

pub fn of(findings: &Findings) -> Vec<Advice> {
    let topics = [idle, unused, launch_bound, lone_copies, imbalance];
    let mut all: Vec<_> = topics.iter().filter_map(|topic| topic(findings)).collect();
    all.retain(|advice| advice.share >= LEAST_SHARE);
    all.sort_by(|a, b| b.share.total_cmp(&a.share));
    all
}

impl Findings {
    fn sum(&self, of: fn(&DeviceRow) -> f64) -> f64 {
        self.devices.iter().map(of).sum()
    }

    /// Gives the share that `time` has of the devices' times from their first operation to their
    /// last.
    fn share(&self, time: f64) -> f64 {
        time / self.sum(|device| device.busy_seconds + device.idle_seconds)
    }

    /// Names the calls that have most of some idle time, each with its share.
    fn calls(&self, time: fn(&IdleCall) -> f64) -> String {
        let all: f64 = self.idle_calls.iter().map(time).sum();
        let mut calls: Vec<_> = self.idle_calls.iter().collect();
        calls.sort_by(|a, b| time(b).total_cmp(&time(a)));
        let notable = calls.partition_point(|call| time(call) >= LEAST_SHARE * all);
        calls.truncate(notable.clamp(1, MOST_CALLS));
        let named = calls.into_iter().map(|call| {
            let name = shortened(call.name.as_deref().unwrap_or(OUTSIDE));
            format!("{name} {}", percent(time(call) / all))
        });
        named.collect::<Vec<_>>().join(", ")
    }

    fn subject(&self) -> String {
        match self.devices.len() {
            1 => "The device".to_owned(),
            count => format!("{count} devices"),
        }
    }

    /// Names a device, if there are several.
    fn on(&self, device: &str) -> String {
        match self.devices.len() {
            1 => String::new(),
            _ => format!(" on {}", shortened(device)),
        }
    }
}

fn idle(findings: &Findings) -> Option<Advice> {
    let worst = largest(&findings.devices, |device| device.longest_gap_seconds)?;
    let (at, longest) = (worst.longest_gap_at_seconds, worst.longest_gap_seconds);
    let idle = findings.sum(|device| device.idle_seconds);
    let share = findings.share(idle);
    let subject = findings.subject();
    Some(Advice {
        kind: Topic::Idle,
        share,
        title: format!("{subject} sat idle for {}", seconds(idle)),
        text: format!(
            "That is {} of the time from the first operation to the last. Meanwhile the host was in: {}. \
             The longest of {} is {}, at {}{}.",
            percent(share),
            findings.calls(|call| call.seconds),
            counted(findings.devices.iter().map(|d| d.gaps).sum(), "gap", "gaps"),
            seconds(longest),
            seconds(at),
            findings.on(&worst.name),
        ),
        at_seconds: Some([at, at + longest]),
    })
}

fn unused(findings: &Findings) -> Option<Advice> {
    let before = findings.sum(|device| device.before_seconds);
    let after = findings.sum(|device| device.after_seconds);
    let active = findings.sum(|device| device.busy_seconds + device.idle_seconds);
    let share = (before + after) / (before + active + after);
    (before > 0.0).then(|| Advice {
        kind: Topic::Unused,
        share,
        title: format!(
            "{} had no work for {} at the start and the end",
            findings.subject(),
            seconds(before + after)
        ),
        text: format!(
            "That is {} of the run: {} before the first operation, and {} after the last. \
             Before the first, the host was in: {}.",
            percent(share),
            seconds(before),
            seconds(after),
            findings.calls(|call| call.before_seconds),
        ),
        at_seconds: None,
    })
}

fn launch_bound(findings: &Findings) -> Option<Advice> {
    let worst = findings.launch_bound.first()?;
    let time = findings.sum(|device| device.launch_bound_seconds);
    let count = findings.devices.iter().map(|d| d.launch_bound_stretches);
    let (share, launches) = (findings.share(time), worst.launches as f64);
    Some(Advice {
        kind: Topic::LaunchBound,
        share,
        title: format!("Launch-bound for {}", seconds(time)),
        text: format!(
            "In {}, {} of the time, work ended before the next was submitted. The longest is {}, at {}{}: \
             {} launches, mostly of `{}`, with {} of work and {} of waiting each. \
             Fuse small kernels, wait less often, or replay a list or a graph.",
            counted(count.sum(), "stretch", "stretches"),
            percent(share),
            seconds(worst.seconds),
            seconds(worst.at_seconds),
            findings.on(&worst.device),
            worst.launches,
            shortened(&worst.name),
            seconds((worst.seconds - worst.idle_seconds) / (launches - 1.0)),
            seconds(worst.idle_seconds / launches),
        ),
        at_seconds: Some([worst.at_seconds, worst.at_seconds + worst.seconds]),
    })
}

fn lone_copies(findings: &Findings) -> Option<Advice> {
    let all = &findings.lone_copies;
    let worst = largest(all, |copies| copies.longest_seconds)?;
    let (at, longest) = (worst.longest_at_seconds, worst.longest_seconds);
    let time = all.iter().map(|copies| copies.seconds).sum();
    let (share, count) = (findings.share(time), all.iter().map(|c| c.count).sum());
    Some(Advice {
        kind: Topic::LoneCopies,
        share,
        title: format!("{} overlapped nothing", counted(count, "copy", "copies")),
        text: format!(
            "Moving {} with nothing else on the device took {}, {} of the time. The longest is {}, {}, at {}. \
             Copy on a queue of its own while kernels run, or keep the data on the device.",
            bytes(all.iter().fold(0, |sum, c| c.bytes.saturating_add(sum))),
            seconds(time),
            percent(share),
            seconds(longest),
            worst.direction,
            seconds(at),
        ),
        at_seconds: Some([at, at + longest]),
    })
}

/// Describes the imbalance of either kernels or copies, whichever costs more time.
fn imbalance(findings: &Findings) -> Option<Advice> {
    let all = &findings.imbalance;
    let worst = largest(all, |row| row.max_seconds - row.mean_seconds)?;
    let excess = worst.max_seconds - worst.mean_seconds;
    let share = excess / all.iter().map(|row| row.max_seconds).sum::<f64>();
    Some(Advice {
        kind: Topic::Imbalance,
        share,
        title: format!(
            "Imbalance: the {} of rank {} take {} times the mean",
            worst.of,
            worst.max_rank,
            quantity(worst.max_seconds / worst.mean_seconds)
        ),
        text: format!(
            "They take {}, against a mean of {} over {} ranks and {} on rank {}. \
             An even share would save {}, {} of the longest kernel and copy times.",
            seconds(worst.max_seconds),
            seconds(worst.mean_seconds),
            worst.ranks,
            seconds(worst.min_seconds),
            worst.min_rank,
            seconds(excess),
            percent(share),
        ),
        at_seconds: None,
    })
}

fn largest<T>(rows: &[T], by: fn(&T) -> f64) -> Option<&T> {
    rows.iter().max_by(|a, b| by(a).total_cmp(&by(b)))
}
