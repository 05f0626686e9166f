//! The file that a user can attach to a bug report.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use zescore_analysis::words::printable;
use zescore_setup::Inspection;
use zescore_sources::device_apis;

use super::test_run::TestRun;

/// The variables that steer zescore and the dynamic linker begin with these. Each source adds its own.
const RELEVANT: [&str; 4] = ["ZESCORE_", "SCOREP_", "LD_LIBRARY_PATH", "LD_PRELOAD"];
const SECRET: [&str; 6] = ["AUTH", "CREDENTIAL", "_KEY", "PASS", "SECRET", "TOKEN"];

/// Gives the file's text. `checks` is what the user has been shown, and `log` what the measured run
/// has printed.
pub fn text(
    checks: &str,
    inspections: &Result<Vec<Inspection>>,
    test_run: &Result<TestRun>,
    log: &str,
) -> String {
    let lines = |text: &str| text.lines().map(String::from).collect();
    let sections = [
        ("Versions", versions()),
        ("Checks", lines(checks)),
        ("Drivers", drivers(inspections)),
        ("Variables", variables()),
        ("Trials", test_run.iter().flat_map(trials).collect()),
        ("Log of the trials, with ZESCORE_LOG=debug", lines(log)),
    ];
    let section = |(title, lines): (&str, Vec<String>)| {
        let lines = lines.iter().map(|line| printable(line) + "\n");
        format!("== {title}\n{}", lines.collect::<String>())
    };
    sections.map(section).join("\n")
}

/// Writes a new file in the working directory or, failing that, in the temporary one.
pub fn save(text: &str) -> io::Result<PathBuf> {
    let save_in = |folder: &Path| {
        let mut name = tempfile::Builder::new();
        name.prefix("zescore-doctor-").suffix(".txt");
        let mut file = name.tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1)
    };
    let here = env::current_dir().and_then(|folder| save_in(&folder));
    here.or_else(|_| save_in(&env::temp_dir()))
}

fn versions() -> Vec<String> {
    let read = |path: &str| Some(fs::read_to_string(path).ok()?.trim().to_owned());
    let system = read("/etc/os-release").and_then(|text| {
        let name = text.lines().find_map(|it| it.strip_prefix("PRETTY_NAME="));
        Some(name?.trim_matches('"').to_owned())
    });
    let modules = device_apis().flat_map(|(_, api)| api.kernel_modules);
    let modules = modules.filter_map(|module| {
        let folder = format!("/sys/module/{module}");
        let version = read(&format!("{folder}/version"));
        let version = version.as_deref().unwrap_or("with no version of its own");
        (Path::new(&folder).exists()).then(|| format!("Kernel module {module} {version}"))
    });
    let own = Some(zescore_analysis::CREATOR.to_owned());
    let all = [own, system, read("/proc/version")].into_iter().flatten();
    all.chain(modules).collect()
}

fn drivers(inspections: &Result<Vec<Inspection>>) -> Vec<String> {
    match inspections {
        Ok(all) => all.iter().flat_map(|it| it.facts.clone()).collect(),
        Err(cause) => vec![format!("{cause:#}")],
    }
}

fn variables() -> Vec<String> {
    let all = env::vars_os();
    let all = all.filter_map(|(name, value)| variable(name.to_str()?, &value.to_string_lossy()));
    let mut lines: Vec<_> = all.collect();
    lines.sort();
    lines
}

/// The line for a relevant variable. A value that may be a secret, or an address with one, is left
/// out.
fn variable(name: &str, value: &str) -> Option<String> {
    let is_secret = SECRET.iter().any(|word| name.to_uppercase().contains(word));
    let value = match is_secret || value.contains("://") {
        true => "(withheld)",
        false => value,
    };
    let of_sources = device_apis().flat_map(|(_, api)| api.variable_prefixes);
    let is_relevant = RELEVANT
        .iter()
        .chain(of_sources)
        .any(|start| name.starts_with(start));
    is_relevant.then(|| format!("{name}={value}"))
}

fn trials(test_run: &TestRun) -> Vec<String> {
    let mut lines = vec!["Times are nanoseconds of CLOCK_MONOTONIC_RAW.".to_owned()];
    for (number, device) in test_run.devices().enumerate() {
        lines.extend(device.trials.iter().flatten().map(|trial| {
            let (way, before, after) = (&trial.way, trial.before, trial.after);
            let result = match test_run.fills_of(trial).collect::<Vec<_>>()[..] {
                [fill] => format!("ran from {} to {}", fill.start.0, fill.end.0),
                ref fills => format!("has {} recorded fills in place of one", fills.len()),
            };
            format!("Device {number}, {way}: submitted at {before}, over at {after}, {result}")
        }));
    }
    lines
}
