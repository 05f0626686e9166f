//! What an examination says about this machine.

use zescore_adapter::event::Span;
use zescore_analysis::units::seconds;
use zescore_level_zero_setup::{Device, Findings, Trial};

use super::examination::Examination;

const INSTALL_LOADER: &str =
    "Install Level Zero (libze1, or level-zero), or load the module that provides it.";
const INSTALL_DRIVER: &str = "Install Intel's driver (libze-intel-gpu1, or intel-level-zero-gpu), check that you may open /dev/dri/render*, and check ZE_AFFINITY_MASK. On a cluster, run this on a GPU node. Without a GPU, try --soft-device.";
const TRY_WITHOUT: &str = "See whether other programs run on this device.";
const REPORT: &str = "Please report this, with the file that is named below.";

pub struct Check {
    pub verdict: Verdict,
    pub subject: String,
    pub finding: String,
    /// Empty if the finding says it all.
    pub remedy: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    /// It is missing, but this machine can be measured without it.
    Absent,
    Failed,
}

impl Check {
    pub fn passed(subject: &str, finding: String) -> Self {
        Self {
            verdict: Verdict::Passed,
            ..Self::failed(subject, finding, "")
        }
    }

    pub fn failed(subject: &str, finding: String, remedy: &str) -> Self {
        Self {
            verdict: Verdict::Failed,
            subject: subject.to_owned(),
            finding,
            remedy: remedy.to_owned(),
        }
    }

    pub fn excused(mut self) -> Self {
        if self.verdict == Verdict::Failed {
            self.verdict = Verdict::Absent;
        }
        self
    }
}

pub fn of(examination: &Examination) -> Vec<Check> {
    let (level_zero, cuda) = (examination.level_zero_devices(), examination.cuda_devices());
    let mut checks = of_level_zero(&examination.findings);
    let no_cuda = examination.cuda.as_ref().err();
    checks.extend(no_cuda.map(|cause| Check::failed("CUDA", cause.clone(), "")));
    if level_zero.is_empty() && cuda.is_empty() {
        return checks;
    }
    // One vendor's GPUs need nothing of the other's.
    let mut checks: Vec<_> = checks.into_iter().map(Check::excused).collect();
    let notices = examination.notices.iter();
    checks.extend(notices.map(|notice| Check::failed("Measurement", notice.clone(), "")));
    // With nothing submitted, a notice has named the cause.
    if examination.accounting.submitted > 0 || examination.notices.is_empty() {
        let devices = (level_zero
            .iter()
            .map(|it| (describe(it), &it.trials, it.lacks_in_order.clone())))
        .chain(cuda.iter().map(|it| (it.name.clone(), &it.trials, None)));
        for (index, (description, trials, lacks_in_order)) in devices.enumerate() {
            let subject = format!("Device {index}");
            checks.push(Check::passed(&subject, description));
            checks.extend(of_trials(&subject, trials, examination));
            let subject = format!("{subject}, in-order immediate list");
            checks.extend(lacks_in_order.map(|cause| Check::failed(&subject, cause, "").excused()));
        }
        checks.push(of_accounting(examination));
    }
    checks
}

fn of_level_zero(findings: &Findings) -> Vec<Check> {
    let (path, devices) = match findings {
        Findings::NoLoader(cause) => {
            return vec![Check::failed("Loader", cause.clone(), INSTALL_LOADER)];
        }
        Findings::Loader { path, devices } => (path, devices),
    };
    let fault = match devices.as_deref() {
        Err(cause) => Some(cause.clone()),
        Ok([]) => Some("it has no GPU".to_owned()),
        Ok(_) => None,
    };
    let mut checks = vec![Check::passed("Loader", path.clone())];
    checks.extend(fault.map(|fault| Check::failed("Driver", fault, INSTALL_DRIVER)));
    checks
}

fn describe(device: &Device) -> String {
    let (major, minor) = device.api_version;
    let megahertz = device.ticks_per_second as f64 / 1e6;
    format!(
        "{}, API {major}.{minor}, timer of {megahertz} MHz and {} bits",
        device.name, device.valid_bits
    )
}

fn of_trials(
    subject: &str,
    trials: &Result<Vec<Trial>, String>,
    examination: &Examination,
) -> Vec<Check> {
    match trials {
        Err(cause) => vec![Check::failed(subject, cause.clone(), TRY_WITHOUT)],
        Ok(trials) => (trials.chunk_by(|a, b| a.way == b.way))
            .map(|trials| {
                of_way(
                    &format!("{subject}, {}", trials[0].way),
                    trials,
                    examination,
                )
            })
            .collect(),
    }
}

/// A command cannot run before its append or after its wait, so the narrowest margins bound the
/// error of the timeline from both sides.
fn of_way(subject: &str, trials: &[Trial], examination: &Examination) -> Check {
    let timed = trials.iter().filter_map(|trial| {
        let fills: Vec<_> = examination.fills_of(trial).collect();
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

fn of_accounting(examination: &Examination) -> Check {
    let accounting = &examination.accounting;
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
