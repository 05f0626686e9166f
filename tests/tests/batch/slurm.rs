//! Jobs on a Slurm cluster of one node, which each test starts for itself.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use zescore_tests::same::{assert_as_by_one_process, written_ahead};
use zescore_tests::{Launch, Program, need, quiet_output};

use crate::support::*;

#[test]
fn each_step_gives_one_archive() {
    let (mpi, cluster) = (need!(Mpi::find("mpich")), need!(Cluster::start()));
    let line = "srun -n 3 $ZESCORE run -- $RANKS a && srun -n 2 $ZESCORE run -o out -- $RANKS b";
    let allocation = mpi.job(line).started_by("salloc", &["-n", "3"]);
    let outcome = cluster.serve(allocation).run(Launch::Bare);
    for (prefix, name, ranks) in [("scorep-", "a", 3), ("out", "b", 2)] {
        let results = Results::of(&outcome, prefix);
        results.assert_has_ranks(name, 0..ranks);
        results.assert_aligned(ranks);
    }
}

/// It takes up to 90 s: the shortest limit is a minute, and Slurm looks twice a minute.
#[test]
fn a_job_that_is_cancelled_at_its_time_limit_is_recovered() {
    let (mpi, cluster) = (need!(Mpi::find("mpich")), need!(Cluster::start()));
    let line =
        "sbatch -n 2 --time 1 -o log.txt --wrap 'srun $ZESCORE run -o results -- $RANKS a nothing'";
    let outcome = cluster.serve(mpi.job(line)).bare();
    cluster.await_answer("squeue", &["-h", "-t", "all", "-o", "%T"], "TIMEOUT");

    let log = fs::read_to_string(folder(&outcome).join("log.txt")).unwrap();
    assert!(log.contains("DUE TO TIME LIMIT"), "{log}");
    finalize(&outcome.directory());
    let results = Results::read(outcome.directory());
    assert!(!results.report.complete);
    results.assert_has_ranks("a", 0..2);
}

#[test]
fn a_step_recovers_a_cancelled_job_side_by_side() {
    let (mpi, cluster) = (need!(Mpi::find("mpich")), need!(Cluster::start()));
    let line = "id=$(sbatch --parsable -n 3 --wrap 'srun $ZESCORE run -o results -- $RANKS a nothing')
        until $ZESCORE report results 2>&1 | grep -c a_[012] | grep -qv '^[012]$'; do sleep 0.2; done
        scancel --signal KILL $id; while squeue -h | grep -q .; do sleep 0.2; done
        rm -f results/summary.json; ZESCORE_LOG=info srun -n 2 $ZESCORE finalize results";
    let outcome = cluster.serve(mpi.job(line)).bare();
    assert_eq!(written_ahead(&outcome.stderr), (3, 3));
    assert_as_by_one_process(&outcome.directory());
    Results::read(outcome.directory()).assert_has_ranks("a", 0..3);
}

#[test]
fn the_shell_of_a_step_is_no_rank_and_a_step_within_it_is_a_job() {
    let (mpi, cluster) = (need!(Mpi::find("mpich")), need!(Cluster::start()));
    // The shells of the other tasks have no terminal, and end at once.
    let typed = "[ $SLURM_PROCID = 0 ] || exit 0; $ZESCORE run -o serial -- $PROGRAMS/heat </dev/null && \
                 srun --overlap --mpi=pmi2 -n 2 $ZESCORE run -o out -- $RANKS b </dev/null";
    let job = mpi.job(r#"script -qec "srun -n 4 --mpi=none --pty sh -c '$TYPED'" /dev/null"#);
    let outcome = cluster.serve(job.env("TYPED", typed)).bare();
    assert_eq!(Results::of(&outcome, "serial").report.notices, [""; 0]);
    Results::of(&outcome, "out").assert_has_ranks("b", 0..2);
}

/// The daemons run as the present user, with ports, a key and a state folder of their own.
struct Cluster {
    daemons: Vec<Child>,
    folder: TempDir,
}

impl Cluster {
    /// `None` where Slurm is not installed, also in CI.
    fn start() -> Option<Self> {
        let [munged, slurmctld, slurmd] = ["munged", "slurmctld", "slurmd"].map(daemon);
        let (munged, slurmctld, slurmd) = (munged?, slurmctld?, slurmd?);
        let mut cluster = Self {
            daemons: Vec::new(),
            folder: TempDir::new().unwrap(),
        };
        let home = cluster.folder.path().to_owned();
        fs::write(home.join("slurm.conf"), configuration(&home)).unwrap();
        let mut key = cluster.command("mungekey".as_ref());
        quiet_output(key.arg("--keyfile=key"));

        let files = [
            "--key-file=key",
            "--pid-file=munged.pid",
            "--seed-file=seed",
        ];
        let socket = format!("--socket={}/munge", home.display());
        cluster.spawn(
            &munged,
            &[&["--foreground", "--force", &socket][..], &files].concat(),
        );
        cluster.await_answer("ls", &["munge"], "munge");
        cluster.spawn(&slurmctld, &["-D"]);
        cluster.spawn(&slurmd, &["-D", "-N", "node"]);
        cluster.await_answer("sinfo", &["-h", "-o", "%T"], "idle");
        Some(cluster)
    }

    fn serve(&self, program: Program) -> Program {
        program.env(
            "SLURM_CONF",
            self.folder.path().join("slurm.conf").display(),
        )
    }

    fn command(&self, program: &Path) -> Command {
        let (mut command, home) = (Command::new(program), self.folder.path());
        command.env_clear().current_dir(home).stdin(Stdio::null());
        command.env("PATH", "/usr/sbin:/usr/bin:/bin");
        command.env("SLURM_CONF", home.join("slurm.conf"));
        command
    }

    fn spawn(&mut self, daemon: &Path, arguments: &[&str]) {
        let mut log = File::options();
        let log = log
            .append(true)
            .create(true)
            .open(self.folder.path().join("log"));
        let mut command = self.command(daemon);
        command
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(log.unwrap());
        self.daemons.push(command.spawn().unwrap());
    }

    #[track_caller]
    fn await_answer(&self, program: &str, arguments: &[&str], expected: &str) {
        let (mut command, began) = (self.command(program.as_ref()), Instant::now());
        command.args(arguments);
        while command.output().unwrap().stdout.trim_ascii() != expected.as_bytes() {
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
            assert!(
                began.elapsed().as_secs() < 150,
                "never {expected}:\n{}",
                log()
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() && self.daemons.len() == 3 {
            _ = self.command("scancel".as_ref()).arg("--me").output();
        }
        for daemon in self.daemons.iter_mut().rev() {
            // SAFETY: this only sends a signal, to our unreaped child.
            unsafe { libc::kill(daemon.id().cast_signed(), libc::SIGTERM) };
            _ = daemon.wait();
        }
    }
}

fn daemon(name: &str) -> Option<PathBuf> {
    let path = Path::new("/usr/sbin").join(name);
    if !path.exists() {
        // Unlike `eprintln!`, this is not captured by the test harness.
        let message = format!("skipped: {} is not installed\n", path.display());
        std::io::stderr().write_all(message.as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}

fn configuration(home: &Path) -> String {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let ask = |program, option| quiet_output(Command::new(program).arg(option));
    let (host, user) = (ask("hostname", "-s"), ask("id", "-un"));
    let (home, host, user) = (home.display(), host.trim(), user.trim());
    format!(
        "ClusterName=zescore
         SlurmctldHost={host}(127.0.0.1)
         SlurmctldPort={controller}
         SlurmdPort={node}
         CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
         AuthInfo=socket={home}/munge
         SlurmUser={user}
         SlurmdUser={user}
         StateSaveLocation={home}/state
         SlurmdSpoolDir={home}/spool
         SlurmctldPidFile={home}/slurmctld.pid
         SlurmdPidFile={home}/slurmd.pid
         ProctrackType=proctrack/linuxproc
         MpiDefault=pmi2
         MailProg=/bin/true
         SlurmdParameters=config_overrides
         NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
         PartitionName=all Nodes=node Default=YES
        "
    )
}
