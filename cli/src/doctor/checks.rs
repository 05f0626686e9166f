//! What a test run says about this machine.

use zescore_adapter::event::Span;
use zescore_analysis::units::seconds;
use zescore_setup::{Check, Trial};

use super::test_run::TestRun;

const TRY_WITHOUT: &str = "See whether other programs run on this device.";
const REPORT: &str = "Please report this, with the file that is named below.";

pub fn of(test_run: &TestRun) -> Vec<Check> {
    let checks = test_run.apis.iter().flat_map(|it| it.checks.clone());
    if test_run.devices().next().is_none() {
        return checks.collect();
    }
    // One vendor's GPUs need nothing of the other's.
    let mut checks: Vec<_> = checks.map(Check::excused).collect();
    let notices = test_run.notices.iter();
    checks.extend(notices.map(|notice| Check::failed("Measurement", notice.clone(), "")));
    // With nothing submitted, a notice has named the cause.
    if test_run.accounting.submitted > 0 || test_run.notices.is_empty() {
        for (number, device) in test_run.devices().enumerate() {
            let subject = format!("Device {number}");
            checks.push(Check::passed(&subject, device.description.clone()));
            checks.extend(of_trials(&subject, &device.trials, test_run));
            checks.extend(device.checks.iter().map(|it| of_device(number, it)));
        }
        checks.push(of_accounting(test_run));
    }
    checks
}

/// Puts a device's number before the subject of a source's `check`.
pub fn of_device(number: usize, check: &Check) -> Check {
    Check {
        subject: format!("Device {number}, {}", check.subject),
        ..check.clone()
    }
}

fn of_trials(subject: &str, trials: &Result<Vec<Trial>, String>, test_run: &TestRun) -> Vec<Check> {
    match trials {
        Err(cause) => vec![Check::failed(subject, cause.clone(), TRY_WITHOUT)],
        Ok(trials) => (trials.chunk_by(|a, b| a.way == b.way))
            .map(|trials| of_way(&format!("{subject}, {}", trials[0].way), trials, test_run))
            .collect(),
    }
}

/// Checks the trials of one kind of list or stream. A command cannot run before its append or after
/// its wait, so the narrowest margins bound the error of the timeline from both sides.
fn of_way(subject: &str, trials: &[Trial], test_run: &TestRun) -> Check {
    let timed = trials.iter().filter_map(|trial| {
        let fills: Vec<_> = test_run.fills_of(trial).collect();
        (fills.len() == 1).then(|| (trial, fills[0]))
    });
    let (timed, expected) = (timed.collect::<Vec<_>>(), trials.len());
    let count = format!("{} of {expected} commands timed", timed.len());

    let margins = |margin: fn(&Trial, &Span) -> u64| {
        timed.iter().map(|(trial, fill)| margin(trial, fill)).min()
    };
    let early = margins(|trial, fill| fill.start.0 - trial.before);
    let late = margins(|trial, fill| trial.after - fill.end.0);
    let longest = timed.iter().map(|(_, fill)| fill.ticks()).max();
    match [early, late, longest].map(|nanos| nanos.filter(|_| timed.len() == expected)) {
        [_, _, Some(0)] => {
            Check::failed(subject, format!("{count}, but none took any time"), REPORT)
        }
        [Some(early), Some(late), Some(longest)] => {
            let [early, late, longest] =
                [early, late, longest].map(|nanos| seconds(nanos as f64 / 1e9));
            Check::passed(
                subject,
                format!(
                    "{count}, the longest {longest}; at least {early} after the append and {late} before the end of the wait"
                ),
            )
        }
        _ => Check::failed(subject, count, ""),
    }
}

fn of_accounting(test_run: &TestRun) -> Check {
    let accounting = &test_run.accounting;
    let losses = accounting.losses.iter();
    let mut faults: Vec<_> = losses
        .map(|(loss, count)| format!("{count} lost: {}", loss.reason()))
        .collect();
    if accounting.adjusted > 0 {
        faults.push(format!(
            "{} had times that contradict the host's clock",
            accounting.adjusted
        ));
    }
    match faults.is_empty() {
        true => Check::passed(
            "Timestamps",
            format!("all {} agree with the host's clock", accounting.recorded),
        ),
        false => Check::failed("Timestamps", faults.join("; "), REPORT),
    }
}
