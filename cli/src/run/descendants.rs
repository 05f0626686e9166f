//! Finds processes that use a device without our library.
//!
//! The library puts itself back into a child's environment, but it is not there to do so in a static
//! program, and does not see a raw `execve` system call.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::environment::HOOKS;

/// The launcher's descendants, as of the last [search](Self::newly_unmeasured).
#[derive(Default)]
pub struct Descendants {
    /// The last process id that the kernel has given out. While that stays, no process is new.
    last_pid: Option<String>,
    all: Vec<u32>,
    reported: HashSet<u32>,
}

impl Descendants {
    /// Gives a sentence for each unmeasured user of a device that no earlier call has named.
    pub fn newly_unmeasured(&mut self) -> Vec<String> {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let last_pid = load.split_whitespace().last().map(str::to_owned);
        if std::mem::replace(&mut self.last_pid, last_pid) != self.last_pid {
            self.all = descendants_of(std::process::id());
        }
        let found = self.all.iter().filter(|&&pid| has_escaped(pid));
        let new = found.filter(|&&pid| self.reported.insert(pid));
        new.map(|&pid| describe(pid)).collect()
    }
}

fn descendants_of(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("children")).ok());
    let lists: String = lists.collect();
    let children = lists.split_whitespace().filter_map(|it| it.parse().ok());
    children
        .flat_map(|child| descendants_of(child).into_iter().chain([child]))
        .collect()
}

fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into()
}

fn has_escaped(pid: u32) -> bool {
    // The list of mappings is long, and reading it delays the process's page faults.
    let preloads_us = |entry: &str| entry.starts_with("LD_PRELOAD=") && entry.contains(HOOKS);
    if read(pid, "environ").split('\0').any(preloads_us) {
        return false;
    }
    let maps = read(pid, "maps");
    let mut apis = zescore_sources::device_apis();
    // The library starts this command as a helper, and keeps itself out of that.
    let is_helper = fs::read_link(format!("/proc/{pid}/exe")).ok() == std::env::current_exe().ok();
    apis.any(|(_, api)| maps.contains(api.library)) && !maps.contains(HOOKS) && !is_helper
}

fn describe(pid: u32) -> String {
    let arguments = read(pid, "cmdline");
    let program = Path::new(arguments.split('\0').next().unwrap_or_default());
    format!(
        "{} (pid {pid} on {}) was not measured: it was started without LD_PRELOAD, by a static \
         program or a raw execve",
        program.file_name().unwrap_or_default().display(),
        zescore_experiment::host::name()
    )
}
