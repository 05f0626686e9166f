//! What a command costs on two cores and with 1,024 descriptors.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const CORES: usize = 2;
const DESCRIPTORS: libc::rlim_t = 1024;

/// With that of the command's children.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The part of `cpu_seconds` that is not the kernel's.
    pub user_seconds: f64,
    pub peak_bytes: u64,
}

impl Cost {
    pub fn of(command: &mut Command) -> Self {
        // SAFETY: `confine` makes system calls and nothing else.
        unsafe { command.pre_exec(confine) };
        let start = Instant::now();
        let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut child, mut said) = (command.spawn().unwrap(), String::new());
        let mut messages = child.stderr.take().unwrap();
        messages.read_to_string(&mut said).unwrap();

        // SAFETY: zeros are a valid `rusage`, and both places are valid for writing.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (-1, std::mem::zeroed());
            libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
            (status, usage)
        };
        assert_eq!(status, 0, "{command:?}: {said}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            user_seconds: seconds(usage.ru_utime),
            peak_bytes: usage.ru_maxrss as u64 * 1024,
        }
    }
}

fn confine() -> io::Result<()> {
    let limit = libc::rlimit {
        rlim_cur: DESCRIPTORS,
        rlim_max: DESCRIPTORS,
    };
    // SAFETY: zeros are an empty set, indices lie within it, and the pointers come from borrows.
    let failed = unsafe {
        let (mut allowed, mut chosen) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        let cores = (0..libc::CPU_SETSIZE as usize).filter(|&n| libc::CPU_ISSET(n, &allowed));
        cores
            .take(CORES)
            .for_each(|core| libc::CPU_SET(core, &mut chosen));
        libc::sched_setaffinity(0, size_of_val(&chosen), &chosen) != 0
            || libc::setrlimit(libc::RLIMIT_NOFILE, &limit) != 0
    };
    match failed {
        true => Err(io::Error::last_os_error()),
        false => Ok(()),
    }
}

/// The number of files at or below `path`, and their bytes without those in holes.
pub fn files_and_bytes(path: &Path) -> (u64, u64) {
    let Ok(entries) = fs::read_dir(path) else {
        let size = |file: fs::Metadata| (1, file.len().min(512 * file.blocks()));
        return path.metadata().map_or((0, 0), size);
    };
    let sizes = entries.map(|entry| files_and_bytes(&entry.unwrap().path()));
    sizes.fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1))
}
