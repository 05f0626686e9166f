//! Command lines of jobs, and what has to hold for the results of `programs/mpi/ranks.c`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use zescore_tests::parts::{loader, optional, product, repository};
use zescore_tests::report::Report;
use zescore_tests::trace::Trace;
use zescore_tests::{Outcome, Program, quiet_output};

pub struct Mpi(pub &'static str);

impl Mpi {
    /// `None` if the test has to be skipped.
    pub fn find(name: &'static str) -> Option<Self> {
        optional(&format!(".deps/{name}"))?;
        optional(&format!("target/programs/{name}-ranks"))?;
        optional(".deps/bin/python")?;
        Program::new("sh")
            .and(loader("default"))
            .map(|_| Self(name))
    }

    /// Runs a line of the shell, in which these variables are set:
    ///
    /// | Variable | Is |
    /// |---|---|
    /// | `MPIRUN`, `ZESCORE` | The commands |
    /// | `RANKS` | `ranks.c`, built with this MPI |
    /// | `PROGRAMS` | The folder of the other programs |
    /// | `LAUNCHER` | The id of the shell, and so of what it `exec`s |
    pub fn job(&self, line: &str) -> Program {
        let mpirun = repository(&format!(".deps/{}/bin/mpirun", self.0));
        let programs = repository("target/programs");
        let shell = Program::new("sh").unwrap();
        shell
            .args(["-c", &format!("export LAUNCHER=$$ TMPDIR=$PWD; {line}")])
            .env("MPIRUN", mpirun.display())
            .env("ZESCORE", product("zescore").display())
            .env(
                "RANKS",
                programs.join(format!("{}-ranks", self.0)).display(),
            )
            .env("PROGRAMS", programs.display())
            .env("SCOREP_ENABLE_TRACING", true)
            .env("OMPI_ALLOW_RUN_AS_ROOT", 1)
            .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", 1)
            .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
            .env("PRTE_MCA_hwloc_default_binding_policy", "none")
            // No rank needs a network, and what a killed launcher leaves goes with the run's folder.
            .env("OMPI_MCA_btl", "self,sm")
            .env("OMPI_MCA_btl_sm_backing_directory", ".")
            .env("FI_PROVIDER", "sockets")
            .env("FI_SOCKETS_IFACE", "lo")
    }
}

/// The run's working directory.
pub fn folder(outcome: &Outcome) -> PathBuf {
    outcome.directory().parent().unwrap().to_owned()
}

/// What `folder` has whose name begins like this, by name.
pub fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let found = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = found.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn otf2_print(directory: &Path, option: &str) -> String {
    let mut command = Command::new(repository(".deps/bin/otf2-print"));
    quiet_output(command.arg(option).arg(directory.join("traces.otf2")))
}

/// The command that gives a rank namespaces of its own, under the same user.
pub fn unshare() -> &'static str {
    // SAFETY: the call has no arguments and cannot fail.
    match unsafe { libc::geteuid() } {
        0 => "unshare",
        _ => "unshare --map-current-user --keep-caps",
    }
}

/// Has to succeed.
#[track_caller]
pub fn finalize(directory: &Path) {
    let mut zescore = Command::new(product("zescore"));
    let output = zescore.env_clear().arg("finalize").arg(directory).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A valid experiment.
pub struct Results {
    pub directory: PathBuf,
    pub trace: Trace,
    pub report: Report,
}

impl Results {
    #[track_caller]
    pub fn read(directory: PathBuf) -> Self {
        Self {
            trace: Trace::read(&directory.join("traces.otf2")),
            report: Report::read(&directory),
            directory,
        }
    }

    /// The run has succeeded, and left one complete experiment, whose name begins like this.
    #[track_caller]
    pub fn of(outcome: &Outcome, prefix: &str) -> Self {
        outcome.assert_success();
        let [directory] = &entries(&folder(outcome), prefix)[..] else {
            panic!("not one directory:\n{}", outcome.stderr)
        };
        let results = Self::read(directory.clone());
        assert!(results.report.complete, "{}", outcome.stderr);
        results
    }

    /// The process of each kernel, and how often it ran there.
    pub fn kernels(&self) -> BTreeMap<String, (u32, usize)> {
        let mut kernels = BTreeMap::new();
        for kernel in self.trace.kernels() {
            let pid = kernel.location.pid;
            let entry = kernels.entry(kernel.name().to_owned()).or_insert((pid, 0));
            assert_eq!(entry.0, pid, "{kernel:?}");
            entry.1 += 1;
        }
        kernels
    }

    /// Trace and profile have these ranks of `ranks NAME` in order, each with its work, and no more.
    #[track_caller]
    pub fn assert_has_ranks(&self, name: &str, ranks: impl IntoIterator<Item = usize>) {
        let ranks: Vec<_> = ranks.into_iter().collect();
        let groups: Vec<_> = ranks
            .iter()
            .map(|rank| format!("MPI Rank {rank}"))
            .collect();
        let masters = self.trace.locations.iter().filter(|l| l.name == MASTER);
        assert_eq!(
            masters.clone().map(|l| &*l.group).collect::<Vec<_>>(),
            groups
        );
        let work = |(rank, pid)| (format!("{name}_{rank}"), (pid, rank + 1));
        let expected = ranks.iter().zip(masters.map(|l| l.pid)).map(work).collect();
        assert_eq!(self.kernels(), expected);

        let cells = profile(&self.directory);
        let roots = cells
            .iter()
            .filter(|c| c.path.len() == 1 && c.location == MASTER);
        assert_eq!(roots.map(|c| &*c.group).collect::<Vec<_>>(), groups);
        for (rank, group) in ranks.iter().zip(&groups) {
            let visits = |region: &str, group: Option<&str>| -> f64 {
                let cells = cells.iter().filter(|c| c.path.last().unwrap() == region);
                let cells = cells.filter(|c| group.is_none_or(|group| c.group == group));
                cells.map(|cell| cell.values["visits"]).sum()
            };
            let launches = visits("zeCommandListAppendLaunchKernel", Some(group));
            let kernels = visits(&format!("{name}_{rank}"), None);
            assert_eq!([launches, kernels], [(rank + 1) as f64; 2], "{group}");
        }
    }

    /// How many device nodes the queues hang below.
    pub fn devices(&self) -> usize {
        let devices = self
            .trace
            .locations
            .iter()
            .filter_map(|l| l.device.as_ref());
        devices.collect::<HashSet<_>>().len()
    }

    /// Each of so many ranks has had its clock measured, and no roll call has left anything.
    #[track_caller]
    pub fn assert_aligned(&self, ranks: usize) {
        assert_eq!(self.report.notices, [""; 0]);
        assert_eq!(self.report.processes.len(), ranks);
        let offsets = otf2_print(&self.directory, "-C");
        assert!(
            offsets.matches("CLOCK_OFFSET").count() >= 2 * ranks,
            "{offsets}"
        );
        for journals in entries(&self.directory, "journal-") {
            assert_eq!(entries(&journals, "roll-call").first(), None);
        }
    }

    #[track_caller]
    pub fn assert_fell_back(&self, reason: &str) {
        let notices = &self.report.notices;
        let explains = |notice: &String| notice.contains("wall time") && notice.contains(reason);
        assert!(notices.iter().any(explains), "{notices:?}");
    }
}

/// The values of an experiment's profile, as pycubexr reads them.
pub fn profile(directory: &Path) -> Vec<Cell> {
    let mut python = Command::new(repository(".deps/bin/python"));
    python.arg(repository("cube-writer/tests/support/read_profile.py"));
    let text = quiet_output(python.arg(directory.join("profile.cubex")));
    serde_json::from_str(&text).unwrap()
}

const MASTER: &str = "Master thread";

#[derive(Deserialize)]
pub struct Cell {
    pub path: Vec<String>,
    pub group: String,
    location: String,
    pub values: HashMap<String, f64>,
}
