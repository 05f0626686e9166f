//! What the processes of a run tell the `zescore run` on their node.
//!
//! Each message is one datagram. The launcher listens on an abstract socket, which needs no file
//! system, and on one in `/dev/shm`, which a process in another network namespace can reach. A process
//! on another node finds nobody listening.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, UnixAddr, recvmsg, sendmsg, setsockopt, sockopt,
};
use zescore_experiment::{Owner, RunId};
use zescore_journal::file::JournalWriter;
use zescore_journal::write_ahead::Log;

const SOCKET_FOLDER: &str = "/dev/shm";
const LOADED: u8 = 0;
const UNMEASURED: u8 = 1;
const LOG: u8 = 2;
const STOP: u8 = 3;
const LONGEST_MESSAGE: usize = 4096;
/// A launcher that takes longer to make room for a message has been stopped.
const SEND_TIMEOUT: Duration = Duration::from_secs(2);

/// A message that the launcher has received.
pub enum Message {
    /// A process has loaded our library.
    Loaded,
    /// The sentence names a process that is not measured, and says why.
    Unmeasured(String),
    /// A process shares its [write-ahead log](zescore_journal::write_ahead).
    Log {
        owner: Owner,
        log: File,
        journal: File,
    },
    /// The launcher itself has said that all messages that matter have come.
    Stop,
}

/// Whether the launcher was on this node, and has stopped listening since its program has ended.
pub fn has_left() -> bool {
    let name = std::env::var(RunId::LAUNCHER_VARIABLE).unwrap_or_default();
    let network = name.split('-').nth(2).unwrap_or_default();
    let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    // From another network namespace, a socket that is still open refuses too.
    owner_of(&name)
        .and_then(Owner::is_alive)
        .is_some_and(|is_alive| {
            !is_alive
                || (network == network_namespace()
                    && send(&[LOADED], &[], MsgFlags::MSG_DONTWAIT).is_err_and(is_refused))
        })
}

fn network_namespace() -> String {
    let namespace = fs::metadata("/proc/self/ns/net");
    namespace.map_or(0, |it| it.ino()).to_string()
}

/// Names this process for the user.
pub fn describe_process() -> String {
    let program = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().display();
    format!(
        "{name} (pid {} on {})",
        std::process::id(),
        zescore_experiment::host::name()
    )
}

/// Tells the launcher that this process has loaded our library.
pub fn report_loaded() {
    // If the launcher has no room for this message, others have told it the same.
    _ = send(&[LOADED], &[], MsgFlags::MSG_DONTWAIT);
}

/// Tells the launcher that `process` is not measured, because of `cause`.
pub fn report_unmeasured(process: &str, cause: &str) {
    let mut message = vec![UNMEASURED];
    message.extend(
        format!("{process} was not measured: {cause}")
            .bytes()
            .take(LONGEST_MESSAGE - 1),
    );
    _ = send(&message, &[], MsgFlags::empty());
}

/// Makes a write-ahead log for `journal`, if there is a launcher to give it to.
pub(crate) fn share_log(journal: &mut JournalWriter) -> Option<Arc<Log>> {
    std::env::var_os(RunId::LAUNCHER_VARIABLE)?;
    let (log, file) = Log::create().ok()?;
    let files = [&file, journal.file.descriptor().ok()?].map(File::as_raw_fd);
    send(&[LOG], &files, MsgFlags::empty()).ok()?;
    Some(Arc::new(log))
}

fn send(message: &[u8], files: &[RawFd], flags: MsgFlags) -> io::Result<()> {
    let name = std::env::var_os(RunId::LAUNCHER_VARIABLE).ok_or(io::ErrorKind::NotFound)?;
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(SEND_TIMEOUT))?;
    let (parts, rights) = ([IoSlice::new(message)], [ControlMessage::ScmRights(files)]);
    let send_to = |address| loop {
        match sendmsg(socket.as_raw_fd(), &parts, &rights, flags, Some(&address)) {
            Err(nix::Error::EINTR) => {}
            sent => return sent.map(drop),
        }
    };
    Ok(match send_to(UnixAddr::new_abstract(name.as_bytes())?) {
        Err(refusal @ nix::Error::ECONNREFUSED) => {
            send_to(UnixAddr::new(&Path::new(SOCKET_FOLDER).join(name))?).or(Err(refusal))
        }
        sent => sent,
    }?)
}

/// Removes the sockets of launchers that were killed.
fn remove_dead_sockets() {
    for entry in fs::read_dir(SOCKET_FOLDER).into_iter().flatten().flatten() {
        let owner = entry.file_name().to_str().and_then(owner_of);
        if owner.and_then(Owner::is_alive) == Some(false) {
            _ = fs::remove_file(entry.path());
        }
    }
}

fn owner_of(socket: &str) -> Option<Owner> {
    Owner::parse(socket.strip_prefix("zescore-")?.split('-').next()?)
}

/// The sockets on which a launcher receives the messages.
pub struct Listener {
    /// The abstract socket is the last, so that [`Message::Stop`] is read after all others.
    sockets: Vec<UnixDatagram>,
    name: String,
}

impl Listener {
    pub fn new() -> io::Result<Self> {
        let (me, network) = (Owner::me(), network_namespace());
        let name = format!("zescore-{me}-{network}-{}", RunId::fresh());
        let unnamed = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        remove_dead_sockets();
        let named = UnixDatagram::bind(Path::new(SOCKET_FOLDER).join(&name));
        let sockets = named.into_iter().chain([unnamed]).collect();
        let listener = Self { sockets, name };
        for socket in &listener.sockets {
            setsockopt(socket, sockopt::PassCred, &true)?;
        }
        Ok(listener)
    }

    /// The value for [`RunId::LAUNCHER_VARIABLE`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Puts [`Message::Stop`] behind the messages that have been sent so far.
    pub fn stop(&self) -> io::Result<()> {
        let address = SocketAddr::from_abstract_name(&self.name)?;
        self.sockets[0].send_to_addr(&[STOP], &address).map(drop)
    }

    /// Waits for the next message, until the `timeout`. Any user can send one, so other users' are
    /// dropped.
    pub fn receive(&self, timeout: Duration) -> Option<Message> {
        let watch = |socket| PollFd::new(AsFd::as_fd(socket), PollFlags::POLLIN);
        let mut watched: Vec<_> = self.sockets.iter().map(watch).collect();
        poll(&mut watched, PollTimeout::try_from(timeout).ok()?).ok()?;
        let socket = watched.iter().find(|it| it.any() == Some(true))?.as_fd();
        let (mut bytes, mut room) = (
            [0; LONGEST_MESSAGE],
            nix::cmsg_space!(libc::ucred, [RawFd; 253]),
        );
        let (parts, flags) = (
            &mut [IoSliceMut::new(&mut bytes)],
            MsgFlags::MSG_CMSG_CLOEXEC,
        );
        let received = recvmsg::<()>(socket.as_raw_fd(), parts, Some(&mut room), flags).ok()?;
        let (mut sender, mut files, length) = (None, Vec::new(), received.bytes);
        for part in received.cmsgs().ok()? {
            match part {
                ControlMessageOwned::ScmCredentials(credentials) => sender = Some(credentials),
                ControlMessageOwned::ScmRights(all) => {
                    // SAFETY: the kernel has just made these descriptors for us.
                    files.extend(all.into_iter().map(|it| unsafe { File::from_raw_fd(it) }));
                }
                _ => {}
            }
        }
        let sender = sender.filter(|it| it.uid() == nix::unistd::getuid().as_raw())?;
        Some(match bytes[..length].split_first()? {
            (&LOADED, _) => Message::Loaded,
            (&UNMEASURED, text) => Message::Unmeasured(String::from_utf8_lossy(text).into_owned()),
            (&LOG, _) => {
                let [log, journal] = files.try_into().ok()?;
                let owner = Owner::on_this_host(sender.pid().cast_unsigned());
                Message::Log {
                    owner,
                    log,
                    journal,
                }
            }
            (&STOP, _) => Message::Stop,
            _ => return None,
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = fs::remove_file(Path::new(SOCKET_FOLDER).join(&self.name));
    }
}
