//! Names a process in a file's name, so that others can tell whether it was killed.

use std::fs;

/// A process on any host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// A hash of the kernel and the namespace in which `pid` has its meaning.
    namespace: u32,
    pid: u32,
}

impl Owner {
    pub fn me() -> Self {
        let link = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let namespace = format!("{} {link:?}", crate::host::boot());
        Self {
            namespace: crc32fast::hash(namespace.as_bytes()),
            pid: std::process::id(),
        }
    }

    pub fn on_this_host(pid: u32) -> Self {
        Self { pid, ..Self::me() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (namespace, pid) = text.split_once('.')?;
        Some(Self {
            namespace: u32::from_str_radix(namespace, 16).ok()?,
            pid: pid.parse().ok()?,
        })
    }

    /// Gives `None` for a process of another host or namespace. A reused pid looks alive.
    pub fn is_alive(self) -> Option<bool> {
        let me = Self::me();
        let is_visible = self.namespace == me.namespace && status(me.pid).is_some();
        is_visible.then(|| status(self.pid).is_some_and(|status| !status.is_zombie))
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:08x}.{}", self.namespace, self.pid)
    }
}

/// What `/proc` says of a process.
pub(crate) struct ProcessStatus {
    pub parent: u32,
    /// The start time in clock ticks, which tells the process from earlier ones with its id.
    pub start: u64,
    pub has_terminal: bool,
    is_zombie: bool,
}

pub(crate) fn status(pid: u32) -> Option<ProcessStatus> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes before these fields, and may hold anything.
    let fields = line.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(fields).ok()?.split_whitespace();
    let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
    let has_terminal = fields.nth(2)? != "0";
    // The main thread is a zombie from its own end on, while others may go on.
    let is_alone = matches!(fields.nth(12)?, "0" | "1");
    Some(ProcessStatus {
        is_zombie: state == "Z" && is_alone,
        parent,
        has_terminal,
        start: fields.nth(1)?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_host_is_known_to_be_dead() {
        let me = Owner::me();
        assert_eq!(
            Owner::parse(&me.to_string()).unwrap().is_alive(),
            Some(true)
        );

        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let (pid, namespace) = (child.id(), !me.namespace);
        assert_eq!(Owner { pid, ..me }.is_alive(), Some(false));
        assert_eq!(Owner { pid, namespace }.is_alive(), None);
    }
}
