//! Makes the experiment of a job that has run, and has not been finalized.

use std::ffi::{c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, panic};

use zescore_experiment::job::Job;
use zescore_experiment::{Experiment, JobMember, RunId};

use crate::rank::{RANKS_PER_HOST, Workload};

static HOST: OnceLock<String> = OnceLock::new();

/// Takes the place of the C library's, which unlike a UTS namespace needs no privilege. A host of
/// another name is another clock domain, too.
#[unsafe(no_mangle)]
unsafe extern "C" fn gethostname(name: *mut c_char, size: usize) -> c_int {
    let host = format!("{}\0", HOST.get().map_or("login", String::as_str));
    // SAFETY: the caller has room for `size` bytes.
    unsafe { name.copy_from(host.as_ptr().cast(), host.len().min(size)) };
    0
}

/// Each rank is a process, since a journal's descriptor is never closed.
pub fn run(directory: &Path, ranks: u32, workload: Workload) {
    const AT_ONCE: u32 = 4;
    for rank in 0..ranks + AT_ONCE {
        if rank >= AT_ONCE {
            let mut status = -1;
            // SAFETY: `status` is valid for writing.
            unsafe { libc::wait(&mut status) };
            assert_eq!(status, 0, "a rank has failed");
        }
        if rank < ranks {
            in_child(|| run_rank(directory, rank, ranks, workload));
        }
    }
}

/// An experiment with so many copies of the first journal of another.
pub fn replicate(directory: &Path, copies: u32, original: &Path) {
    let journals = Experiment::open(original).unwrap().journals().unwrap();
    let experiment = Experiment::claim(directory, &RunId::fresh(), true).unwrap();
    for copy in 0..copies {
        let name = format!("{copy}.zsj");
        fs::copy(&journals[0], experiment.journal_folder().join(name)).unwrap();
    }
}

fn in_child(work: impl FnOnce() + panic::UnwindSafe) {
    // SAFETY: this process has one thread, and the child never returns into the parent's frames.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(panic::catch_unwind(work).is_err().into()),
            child => assert!(child > 0, "cannot fork"),
        }
    }
}

fn run_rank(directory: &Path, rank: u32, ranks: u32, workload: Workload) {
    HOST.get_or_init(|| format!("x{:05}c0s0b0n0", rank / RANKS_PER_HOST));
    // SAFETY: this process has one thread.
    unsafe {
        env::set_var("PALS_APID", "bench-scale");
        env::set_var("PMI_RANK", rank.to_string());
        env::set_var("PMI_SIZE", ranks.to_string());
    }
    let job = Job::from_env().unwrap();
    let (member, _, experiment) =
        JobMember::join(&job, &job.root_process(), directory, true).unwrap();
    workload.record(rank, ranks, &experiment);
    member.leave(&experiment);
}
