//! The variables through which the program comes to be measured.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use zescore_adapter::config;
use zescore_experiment::{Experiment, RunId};

use super::Options;
use crate::driver::choose_driver;
use crate::libraries;

pub const HOOKS: &str = "libzescore.so";
const TOOLS: &str = "ZESCORE_TOOLS";

/// Sets all that does not depend on the experiment directory.
pub fn prepare(command: &mut Command, options: &Options) -> Result<()> {
    choose_driver(command, options.soft_device)?;
    if options.trace {
        command.env(config::TRACING, "true");
    }
    if options.unwind {
        command.env(config::UNWINDING, "true");
    }
    if options.energy {
        command.env(config::ENERGY, "true");
    }
    command.envs(of_sources());
    // AddressSanitizer refuses to start if its library is not the first one loaded.
    append(command, "ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
    preload(command, &libraries::find(HOOKS)?, &tools(options)?)
}

fn of_sources() -> impl Iterator<Item = (&'static str, OsString)> {
    zescore_sources::SETUPS
        .iter()
        .flat_map(|it| (it.environment)())
}

/// The clients of the callback API, by their full paths.
fn tools(options: &Options) -> Result<Vec<PathBuf>> {
    let mut tools = options.tool.clone();
    if tools.is_empty() {
        tools.extend(env::split_paths(&env::var_os(TOOLS).unwrap_or_default()));
        tools.retain(|tool| !tool.as_os_str().is_empty());
    }
    let resolve = |tool: &PathBuf| {
        let mut start = [0; 4];
        let read = File::open(tool).and_then(|file| file.read_at(&mut start, 0));
        read.with_context(|| format!("cannot read the tool {tool:?}"))?;
        ensure!(
            &start == b"\x7fELF",
            "the tool {tool:?} is no shared library"
        );
        let path = std::path::absolute(tool)?;
        ensure!(
            !has_any(&path, b" :"),
            "the dynamic linker cannot preload {path:?}: move it to a path without a blank or colon"
        );
        Ok(path)
    };
    tools.iter().map(resolve).collect()
}

/// Makes the program's processes record into `experiment`, and leave the finalizing to us.
pub fn join(command: &mut Command, run: &RunId, experiment: &Experiment, launcher: &str) {
    command
        .env(RunId::VARIABLE, run.to_string())
        .env(RunId::LAUNCHER_VARIABLE, launcher)
        .env(RunId::DIRECTORY_VARIABLE, experiment.directory());
}

/// Keeps the library out of the program after all.
pub fn withdraw(command: &mut Command) {
    for variable in of_sources().map(|it| it.0).chain(["LD_PRELOAD"]) {
        match env::var_os(variable) {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
}

/// Preloads the library and the tools. `LD_PRELOAD` is split at blanks and colons, and
/// `LD_LIBRARY_PATH` at colons and semicolons.
fn preload(command: &mut Command, library: &Path, tools: &[PathBuf]) -> Result<()> {
    let entry = match library.parent() {
        _ if !has_any(library, b" :") => library.as_os_str(),
        Some(folder) if !has_any(library, b":;") => {
            append(command, "LD_LIBRARY_PATH", folder.as_os_str());
            HOOKS.as_ref()
        }
        _ => bail!(
            "the dynamic linker cannot preload {library:?}: \
             move zescore to a path without a colon or semicolon"
        ),
    };
    let others = env::var_os("LD_PRELOAD").unwrap_or_default();
    // Constructors run from the end of the list, and the first tool is to subscribe first.
    let tools = tools.iter().rev().map(|tool| tool.as_os_str());
    let entries = [entry].into_iter().chain(tools).chain([&*others]);
    command.env("LD_PRELOAD", list(entries));
    Ok(())
}

fn append(command: &mut Command, variable: &str, entry: &OsStr) {
    let others = env::var_os(variable).unwrap_or_default();
    command.env(variable, list([&*others, entry]));
}

/// Joins entries with colons. An empty one is left out: in a search path it would stand for the
/// working directory.
fn list<'a>(entries: impl IntoIterator<Item = &'a OsStr>) -> OsString {
    let entries: Vec<_> = entries.into_iter().filter(|e| !e.is_empty()).collect();
    entries.join(":".as_ref())
}

fn has_any(path: &Path, separators: &[u8]) -> bool {
    let mut bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.any(|byte| separators.contains(byte))
}
