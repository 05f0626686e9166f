//! `zescore doctor`: measures a small program of ours as it would any other, and compares the
//! results with what the program saw on the host's clock.

mod bug_report;
mod checks;
mod counters;
mod inspection;
mod test_run;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use zescore_analysis::words::printable;
use zescore_setup::{Check, CheckVerdict};
use zescore_sources::device_apis;

use crate::message::say;

#[derive(clap::Args)]
pub struct Options {
    /// Check the software device instead of this machine's GPUs [ZESCORE_SOFT_DEVICE]
    #[arg(long)]
    soft_device: bool,
    /// Be the program that is measured, and write its findings to this file
    #[arg(long, hide = true, value_name = "FILE")]
    probe: Option<std::path::PathBuf>,
    /// Be the process that this source has started, with this argument
    #[arg(long, hide = true, num_args = 2, value_names = ["SOURCE", "ARGUMENT"])]
    helper: Vec<std::ffi::OsString>,
    /// Be the process that looks at the drivers without being measured
    #[arg(long, hide = true)]
    inspect: bool,
}

pub fn main(options: &Options) -> Result<ExitCode> {
    if let Some(file) = &options.probe {
        let trials: Vec<_> = device_apis().map(|(_, api)| (api.run_trials)()).collect();
        std::fs::write(file, serde_json::to_vec(&trials)?)?;
    } else if let [source, argument] = &options.helper[..] {
        let named = device_apis().filter(|(name, _)| source == name);
        named.for_each(|(_, api)| (api.helper)(argument));
    } else if options.inspect {
        crate::probe::answer(|| Vec::from_iter(device_apis().map(|(_, api)| (api.inspect)())))?;
    } else {
        return examine(options);
    }
    Ok(ExitCode::SUCCESS)
}

fn examine(options: &Options) -> Result<ExitCode> {
    let mut log = String::new();
    let test_run = test_run::run(options.soft_device, &mut log);
    let inspections = inspection::run(options.soft_device);
    let mut checks = match &test_run {
        Ok(test_run) => checks::of(test_run),
        Err(cause) => vec![Check::failed("Test run", format!("{cause:#}"), "")],
    };
    let healthy = checks
        .iter()
        .all(|check| check.verdict != CheckVerdict::Failed);
    checks.extend(inspection::checks(&inspections));
    if let (Ok(test_run), true) = (&test_run, healthy) {
        checks.extend(counters::checks(test_run, options.soft_device)?);
    }
    let text = text(&checks, healthy);
    _ = io::stdout().write_all(text.as_bytes());
    match bug_report::save(&bug_report::text(&text, &inspections, &test_run, &log)) {
        Ok(file) => {
            let file = printable(&file.to_string_lossy());
            _ = writeln!(io::stdout(), "If you report a bug, attach {file}");
        }
        Err(error) => say(format_args!(
            "cannot write the file for a bug report: {error}"
        )),
    }
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn text(checks: &[Check], healthy: bool) -> String {
    let mut lines = Vec::new();
    for check in checks {
        let verdict = match check.verdict {
            CheckVerdict::Passed => "ok",
            CheckVerdict::Absent => "absent",
            CheckVerdict::Failed => "FAILED",
        };
        let finding = printable(&check.finding);
        lines.push(format!("{verdict:<8}{}: {finding}", check.subject));
        if !check.remedy.is_empty() {
            lines.push(format!("{:<8}{}", "", printable(&check.remedy)));
        }
    }
    lines.push(match healthy {
        true => "\nzescore can measure these devices.\n".to_owned(),
        false => "\nzescore cannot be relied on here until the above is fixed.\n".to_owned(),
    });
    lines.join("\n")
}
