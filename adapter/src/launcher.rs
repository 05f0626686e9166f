//! What the processes of a run tell the `zescore run` on their node.
//!
//! Each message is one datagram to an abstract socket, so it needs no file system and leaves nothing
//! behind. A process on another node finds nobody listening.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, UnixAddr, recvmsg, sendmsg, setsockopt, sockopt,
};
use zescore_experiment::{Owner, RunId};
use zescore_journal::file::JournalWriter;
use zescore_journal::write_ahead::Log;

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
    let [_, owner, network, ..] = name.split('-').collect::<Vec<_>>()[..] else {
        return false;
    };
    let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    // From another network namespace, a socket that is still open refuses too.
    Owner::parse(owner)
        .and_then(Owner::is_alive)
        .is_some_and(|is_alive| {
            !is_alive
                || (network == network_namespace()
                    && send(&[LOADED], &[], MsgFlags::MSG_DONTWAIT).is_err_and(is_refused))
        })
}

fn network_namespace() -> String {
    let namespace = std::fs::metadata("/proc/self/ns/net");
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
    let (address, socket) = (
        UnixAddr::new_abstract(name.as_bytes())?,
        UnixDatagram::unbound()?,
    );
    socket.set_write_timeout(Some(SEND_TIMEOUT))?;
    let (parts, rights) = ([IoSlice::new(message)], [ControlMessage::ScmRights(files)]);
    loop {
        match sendmsg(socket.as_raw_fd(), &parts, &rights, flags, Some(&address)) {
            Err(nix::Error::EINTR) => {}
            sent => return Ok(sent.map(drop)?),
        }
    }
}

/// The socket on which a launcher receives the messages.
pub struct Listener {
    socket: UnixDatagram,
    name: String,
}

impl Listener {
    /// Opens a socket for which [`Self::receive`] returns at least once in each `interval`.
    pub fn new(interval: Duration) -> io::Result<Self> {
        let (me, network) = (Owner::me(), network_namespace());
        let name = format!("zescore-{me}-{network}-{}", RunId::fresh());
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_read_timeout(Some(interval))?;
        setsockopt(&socket, sockopt::PassCred, &true)?;
        Ok(Self { socket, name })
    }

    /// The value for [`RunId::LAUNCHER_VARIABLE`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Puts [`Message::Stop`] behind the messages that have been sent so far.
    pub fn stop(&self) -> io::Result<()> {
        self.socket
            .send_to_addr(&[STOP], &self.socket.local_addr()?)
            .map(drop)
    }

    /// Waits for the next message. Any user can send to the socket, so other users' are dropped.
    pub fn receive(&self) -> Option<Message> {
        let (mut bytes, mut room) = (
            [0; LONGEST_MESSAGE],
            nix::cmsg_space!(libc::ucred, [RawFd; 253]),
        );
        let (parts, flags) = (
            &mut [IoSliceMut::new(&mut bytes)],
            MsgFlags::MSG_CMSG_CLOEXEC,
        );
        let received =
            recvmsg::<()>(self.socket.as_raw_fd(), parts, Some(&mut room), flags).ok()?;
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
