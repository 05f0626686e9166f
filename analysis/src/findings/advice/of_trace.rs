//! The findings that need a trace. Each is about the device on which it is worst.

use super::wording::{LEAST_SHARE, Wording, largest};
use crate::findings::model::{Advice, DeviceRow, IdleCall, OUTSIDE, Topic};
use crate::units::{bytes, percent, seconds};
use crate::words::{counted, shortened};

const MOST_CALLS: usize = 3;

/// The device with the most of some time.
struct Worst<'a> {
    device: &'a DeviceRow,
    time: f64,
    /// The device's name as the subject of a sentence.
    subject: String,
    /// A sentence about the other devices, if there are any.
    others: String,
}

impl<'a> Worst<'a> {
    fn of(wording: &Wording<'a>, time: fn(&DeviceRow) -> f64) -> Option<Self> {
        let devices = &wording.findings.devices;
        let device = largest(devices, time)?;
        let mean = devices.iter().map(time).sum::<f64>() / devices.len() as f64;
        let (subject, others) = match devices.len() {
            1 => ("The device".to_owned(), String::new()),
            count => (
                shortened(&device.name),
                format!(
                    " The mean of {count} devices is {}.",
                    percent(wording.share(mean))
                ),
            ),
        };
        Some(Self {
            device,
            time: time(device),
            subject,
            others,
        })
    }

    /// Names the calls that have most of the time, each with its share of the run.
    fn calls(&self, wording: &Wording, time: fn(&IdleCall) -> f64) -> String {
        let mut calls: Vec<_> = self.device.idle_calls.iter().collect();
        calls.sort_by(|a, b| time(b).total_cmp(&time(a)));
        let notable = calls.partition_point(|call| wording.share(time(call)) >= LEAST_SHARE);
        calls.truncate(notable.clamp(1, MOST_CALLS));
        let named = calls.iter().map(|call| {
            let name = wording.name(call.name.as_deref().unwrap_or(OUTSIDE));
            format!("{name} {}", percent(wording.share(time(call))))
        });
        let is_poll = |name: &str| name.starts_with("MPI_Test") || name == "MPI_Iprobe";
        let has_polled = wording.summary.calls.iter().any(|it| is_poll(&it.name));
        let hint = match has_polled && calls.first().is_some_and(|it| it.name.is_none()) {
            true => " (SCOREP_MPI_ENABLE_GROUPS=default,polling would show MPI's tests)",
            false => "",
        };
        named.collect::<Vec<_>>().join(", ") + hint
    }
}

pub fn idle(wording: &Wording) -> Option<Advice> {
    let worst = Worst::of(wording, |device| device.idle_seconds)?;
    let (at, longest) = (
        worst.device.longest_gap_at_seconds,
        worst.device.longest_gap_seconds,
    );
    Some(Advice {
        kind: Topic::Idle,
        share: wording.share(worst.time),
        title: format!(
            "{} sat idle for {}",
            worst.subject,
            wording.of_the_run(worst.time)
        ),
        text: format!(
            "Meanwhile the host was in: {}. The longest of {} is {}, at {}.{}",
            worst.calls(wording, |call| call.seconds),
            counted(worst.device.gaps, "gap", "gaps"),
            seconds(longest),
            seconds(at),
            worst.others,
        ),
        at_seconds: Some([at, at + longest]),
    })
}

pub fn unused(wording: &Wording) -> Option<Advice> {
    let worst = Worst::of(wording, |device| {
        device.before_seconds + device.after_seconds
    })?;
    (worst.time > 0.0).then(|| Advice {
        kind: Topic::Unused,
        share: wording.share(worst.time),
        title: format!(
            "{} had no work at the start and the end for {}",
            worst.subject,
            wording.of_the_run(worst.time)
        ),
        text: format!(
            "Its first operation began after {}, and the program ran for {} after its last. \
             Meanwhile the host was in: {}.{}",
            seconds(worst.device.before_seconds),
            seconds(worst.device.after_seconds),
            worst.calls(wording, |call| call.before_seconds + call.after_seconds),
            worst.others,
        ),
        at_seconds: None,
    })
}

pub fn launch_bound(wording: &Wording) -> Option<Advice> {
    let worst = Worst::of(wording, |device| device.launch_bound_seconds)?;
    let mut stretches = wording.findings.launch_bound.iter();
    let longest = stretches.find(|it| it.device == worst.device.name)?;
    let (at, launches) = (longest.at_seconds, longest.launches as f64);
    let mostly = match 2 * longest.named_launches > longest.launches {
        true => format!(", mostly of `{}`,", wording.name(&longest.name)),
        false => String::new(),
    };
    Some(Advice {
        kind: Topic::LaunchBound,
        share: wording.share(worst.time),
        title: format!(
            "{} waited for launches for {}",
            worst.subject,
            wording.of_the_run(worst.time)
        ),
        text: format!(
            "The longest of {} is at {}: {} launches{mostly} with {} of work and {} of waiting each. \
             Fuse small kernels, wait less often, or replay a list or a graph.{}",
            counted(
                worst.device.launch_bound_stretches,
                "launch-bound stretch",
                "launch-bound stretches"
            ),
            seconds(at),
            longest.launches,
            seconds((longest.seconds - longest.idle_seconds) / (launches - 1.0)),
            seconds(longest.idle_seconds / launches),
            worst.others,
        ),
        at_seconds: Some([at, at + longest.seconds]),
    })
}

pub fn lone_copies(wording: &Wording) -> Option<Advice> {
    let worst = Worst::of(wording, |device| {
        device.lone_copies.iter().map(|it| it.seconds).sum()
    })?;
    let all = &worst.device.lone_copies;
    let longest = largest(all, |copies| copies.longest_seconds)?;
    let at = longest.longest_at_seconds;
    Some(Advice {
        kind: Topic::LoneCopies,
        share: wording.share(worst.time),
        title: format!(
            "{} only copied for {}",
            worst.subject,
            wording.of_the_run(worst.time)
        ),
        text: format!(
            "{} of {} overlapped nothing. The longest is {}, {}, at {}. \
             Let kernels run meanwhile on another queue, or keep the data on the device.{}",
            counted(all.iter().map(|it| it.count).sum(), "copy", "copies"),
            bytes(all.iter().fold(0, |sum, it| it.bytes.saturating_add(sum))),
            seconds(longest.longest_seconds),
            longest.direction,
            seconds(at),
            worst.others,
        ),
        at_seconds: Some([at, at + longest.longest_seconds]),
    })
}
