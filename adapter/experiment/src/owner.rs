//! Names a process in a file's name, so that others can tell whether it was killed.

use std::fs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Stands for the kernel and the namespace in which `pid` has its meaning.
    realm: u32,
    pid: u32,
}

impl Owner {
    pub fn me() -> Self {
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let realm = format!("{} {namespace:?}", crate::host::boot());
        Self {
            realm: crc32fast::hash(realm.as_bytes()),
            pid: std::process::id(),
        }
    }

    pub fn on_this_host(pid: u32) -> Self {
        Self { pid, ..Self::me() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (realm, pid) = text.split_once('.')?;
        Some(Self {
            realm: u32::from_str_radix(realm, 16).ok()?,
            pid: pid.parse().ok()?,
        })
    }

    /// `None` if that cannot be seen from here. A reused pid looks alive.
    pub fn is_alive(self) -> Option<bool> {
        let me = Self::me();
        let is_visible = self.realm == me.realm && status(me.pid).is_some();
        is_visible.then(|| status(self.pid).is_some_and(|status| !status.is_zombie))
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:08x}.{}", self.realm, self.pid)
    }
}

pub struct Status {
    pub parent: u32,
    /// Tells it from earlier processes with its id.
    pub start: u64,
    is_zombie: bool,
}

pub fn status(pid: u32) -> Option<Status> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes before these fields, and may hold anything.
    let fields = line.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(fields).ok()?.split_whitespace();
    let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
    // The main thread is a zombie from its own end on, while others may go on.
    let is_alone = matches!(fields.nth(15)?, "0" | "1");
    Some(Status {
        is_zombie: state == "Z" && is_alone,
        parent,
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
        let (pid, realm) = (child.id(), !me.realm);
        assert_eq!(Owner { pid, ..me }.is_alive(), Some(false));
        assert_eq!(Owner { pid, realm }.is_alive(), None);
    }
}
