//! What each launcher tells its ranks.

use std::fs;
use std::time::Duration;

use super::{Job, hash};
use crate::owner::{ProcessStatus, status};

struct Launcher {
    /// The variables that identify this launcher if all are set. The first holds the rank.
    markers: &'static [&'static str],
    /// The variables that may hold the number of ranks.
    sizes: &'static [&'static str],
    /// Ways to name the job, the best first. One is taken if its first variable is set.
    names: &'static [&'static [&'static str]],
}

/// A pseudo-variable, since MPICH's launcher names the job only on the command line of its proxy.
const HYDRA: &str = "hydra's control port";

const SLURM: &[&str] = &[
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_RESTART_COUNT",
    "SLURM_CLUSTER_NAME",
];
const PALS: &[&str] = &["PALS_APID"];
const PBS: &[&str] = &["PBS_JOBID"];

/// An MPI's launcher comes before the scheduler, through which it may have started its daemons.
/// The scheduler's variables then describe those, or are missing on some nodes.
const LAUNCHERS: &[Launcher] = &[
    Launcher {
        markers: &["OMPI_COMM_WORLD_RANK"],
        sizes: &["OMPI_COMM_WORLD_SIZE"],
        names: &[
            // Up to Open MPI 4 the namespace has only 16 bits of its own; the other is random.
            &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"],
            &["OMPI_MCA_ess_base_jobid"],
            SLURM,
            PBS,
        ],
    },
    Launcher {
        markers: &["PMI_RANK"],
        sizes: &["PMI_SIZE"],
        names: &[
            PALS,
            &["I_MPI_HYDRA_UUID", "PMI_SPAWNED"],
            &[HYDRA, "PMI_SPAWNED"],
            SLURM,
            &["PMI_JOBID"],
            PBS,
        ],
    },
    // Hydra sets these when it is told to use a port.
    Launcher {
        markers: &["PMI_ID", "PMI_PORT"],
        sizes: &[],
        names: &[&[HYDRA, "PMI_SPAWNED"]],
    },
    Launcher {
        markers: &["PALS_RANKID"],
        sizes: &["PALS_WORLD_SIZE", "PMI_SIZE"],
        names: &[PALS, PBS],
    },
    Launcher {
        markers: &["PMIX_RANK"],
        sizes: &["SLURM_STEP_NUM_TASKS"],
        names: &[&["PMIX_NAMESPACE", "SLURM_RESTART_COUNT"], SLURM],
    },
    // The batch script itself has a `SLURM_PROCID` too, but is no step.
    Launcher {
        markers: &["SLURM_PROCID", "SLURM_STEP_ID"],
        sizes: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
        names: &[SLURM],
    },
];

pub(super) fn detect(get: &dyn Fn(&str) -> Option<String>) -> Option<Job> {
    // Slurm gives the highest numbers to steps that have no tasks, such as the shell of `salloc`.
    let is_no_step = |id: &str| id.parse().ok().is_none_or(|id: u32| id >= 0xffff_fff0);
    let get = |name: &str| get(name).filter(|id| name != "SLURM_STEP_ID" || !is_no_step(id));
    let is_set = |name: &&str| get(name).is_some();
    let number = |name: &&str| get(name)?.trim().parse::<u32>().ok();
    let launcher = LAUNCHERS.iter().find(|l| l.markers.iter().all(is_set))?;
    let size = launcher.sizes.iter().find_map(number);

    let name = launcher.names.iter().find(|name| is_set(&name[0]));
    let parts = name.into_iter().copied().flatten();
    let parts: Vec<_> = parts.filter_map(|variable| get(variable)).collect();
    let name = if parts.is_empty() {
        "job".to_owned()
    } else {
        parts.join(".")
    };
    let plain = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '.' | '-' => c,
        _ => '_',
    };
    let label: String = name.chars().take(24).map(plain).collect();
    Some(Job {
        key: format!("{label}_{:08x}", hash(&format!("{name} {size:?}")) >> 32),
        rank: number(&launcher.markers[0])?,
        size,
    })
}

pub(super) fn look_up(name: &str) -> Option<String> {
    match name {
        HYDRA => hydra_control_port(),
        _ => std::env::var(name).ok().filter(|value| !value.is_empty()),
    }
}

/// Whether the rank is the shell of `srun --pty`. That is task 0 of a step, but what is typed there
/// is no rank. The steps that are started there inherit its variable, but not its terminal.
pub(super) fn is_slurm_shell(job: &Job) -> bool {
    let is_slurms = |id: String| job.key.starts_with(&(id + ".")) || job.key.starts_with("slurm");
    let is_task_without_terminal = |root: ProcessStatus| {
        // A container hides the parent.
        let parent = fs::read(format!("/proc/{}/comm", root.parent)).ok();
        !root.has_terminal && parent.is_none_or(|name| name.starts_with(b"slurmstepd"))
    };
    job.rank == 0
        && look_up("SLURM_PTY_PORT").is_some()
        && look_up("SLURM_JOB_ID").is_some_and(is_slurms)
        && !status(root_process(job).0).is_some_and(is_task_without_terminal)
}

/// Names the batch job in which the launcher runs, if this rank has been told.
pub(crate) fn batch_job() -> Option<String> {
    let names = ["PBS_JOBID", "SLURM_JOB_ID", "LSB_JOBID", "FLUX_JOB_ID"];
    names.into_iter().find_map(look_up).map(|id| id + ";")
}

/// How long ago the launcher has started this rank.
pub(super) fn age(job: &Job) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let uptime = fs::read_to_string("/proc/uptime").ok();
    let now = uptime.and_then(|it| it.split(' ').next()?.replace('.', "").parse().ok());
    let ticks = now.unwrap_or(0u64).saturating_sub(root_process(job).1);
    TICK.saturating_mul(ticks.try_into().unwrap_or(u32::MAX))
}

/// The id and the start of the rank's first process, which may be a script above us.
pub(super) fn root_process(job: &Job) -> (u32, u64) {
    let is_of_the_rank = |pid: &u32| {
        let block = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let block = String::from_utf8_lossy(&block);
        let value = |name: &str| {
            block
                .split('\0')
                .find_map(|s| s.strip_prefix(name)?.strip_prefix('='))
        };
        let get = |name: &str| match name {
            HYDRA => look_up(name),
            _ => value(name)
                .filter(|value| !value.is_empty())
                .map(str::to_owned),
        };
        detect(&get).as_ref() == Some(job)
    };
    let root = ancestry().skip(1).take_while(is_of_the_rank).last();
    let pid = root.unwrap_or_else(std::process::id);
    (pid, status(pid).map_or(0, |status| status.start))
}

/// This process and its ancestors.
fn ancestry() -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| status(*pid).map(|status| status.parent);
    std::iter::successors(Some(std::process::id()), parent)
}

/// Where the nearest proxy among this process's ancestors reports to.
fn hydra_control_port() -> Option<String> {
    ancestry().find_map(|pid| {
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split('\0');
        words.next().filter(|w| w.ends_with("hydra_pmi_proxy"))?;
        let value = |option| words.clone().skip_while(|&word| word != option).nth(1);
        // Intel's proxies form a tree, and have nothing in common.
        let port = value("--control-port").unwrap_or("hydra");
        // A job that another one has spawned has the same port.
        Some(format!("{port}.{}", value("--pgid").unwrap_or("0")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(variables: &str) -> Option<Job> {
        detect(&|name| {
            let mut settings = variables.split(';').filter_map(|s| s.split_once('='));
            settings.find(|s| s.0 == name).map(|s| s.1.to_owned())
        })
    }

    #[test]
    fn ranks_of_one_job_have_one_key_and_other_jobs_another() {
        // `R` is the rank and `J` the job. `N` is the node, as the scheduler tells a daemon.
        for launcher in [
            "OMPI_COMM_WORLD_RANK={R};PMIX_NAMESPACE=7;OMPI_MCA_orte_precondition_transports={J}",
            "OMPI_COMM_WORLD_RANK={R};PMIX_NAMESPACE=prterun-a-{J}@1;SLURM_PROCID={N};SLURM_STEP_ID={N}",
            "PMI_RANK={R};hydra's control port=a:{J};PMIX_RANK={N};SLURM_JOB_ID=1;SLURM_STEP_ID={N}",
            "PMI_RANK={R};I_MPI_HYDRA_UUID={J};hydra's control port=hydra",
            "PMI_RANK={R};SLURM_JOB_ID=1;SLURM_STEP_ID={J}",
            "PMI_ID={R};PMI_PORT={N};hydra's control port=a:{J}",
            "PALS_RANKID={R};PALS_APID={J};PBS_JOBID=1",
            "PMIX_RANK={R};PMIX_NAMESPACE=../{J}",
            "SLURM_PROCID={R};SLURM_JOB_ID={J};SLURM_STEP_ID=0",
            "SLURM_PROCID={R};SLURM_JOB_ID=1;SLURM_STEP_ID=0;SLURM_RESTART_COUNT={J}",
        ] {
            let of = |id: &str, rank: &str, node: &str| {
                let variables = launcher.replace("{J}", id).replace("{R}", rank);
                job(&variables.replace("{N}", node)).unwrap()
            };
            let (first, last) = (of("1", "0", "0"), of("1", "11", "3"));
            assert_eq!((first.rank, last.rank), (0, 11), "{launcher}");
            assert_eq!(first.key, last.key, "{launcher}");
            assert_ne!(first.key, of("2", "0", "0").key, "{launcher}");
            assert!(!first.key.contains(['/', ' ']), "{}", first.key);
            assert_eq!(Job::parse(&last.to_string()), Some(last));
        }
    }

    #[test]
    fn a_batch_script_is_no_rank_and_a_step_is_named_by_its_numbers() {
        let script = "SLURM_JOB_ID=4711;SLURM_PROCID=0;SLURM_NTASKS=8";
        assert_eq!(job(script), None);
        assert_eq!(job(&format!("{script};SLURM_STEP_ID=4294967290")), None);
        let step = job(&format!("{script};SLURM_STEP_ID=2;SLURM_STEP_NUM_TASKS=4")).unwrap();
        assert!(step.key.starts_with("4711.2_"));
        assert_eq!(step.size, Some(4));
        assert_eq!(job("PMI_RANK=many"), None);
    }
}
