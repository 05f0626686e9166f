//! From an error to its cause and remedy.
//!
//! Intel's driver gives the same few codes for everything, so the machine has to tell the rest. It
//! is asked only after a failure: a driver may well do without what Intel's needs.

use std::path::Path;

use level_zero_sys::*;
use zescore_adapter::counters::Obstacle;

use crate::Failure;
use crate::switch::{self, TrialOutcome, VARIABLE};

/// The metric libraries, each with its package. The driver takes any of a library's names.
const LIBRARIES: [(&[&str], &str); 2] = [
    (&["libigdmd.so.1", "libmd.so.1"], "intel-metrics-discovery"),
    (&["libigdml.so.1"], "intel-metrics-library"),
];
const SYSCTLS: [&str; 2] = [
    "dev.i915.perf_stream_paranoid",
    "dev.xe.observation_paranoid",
];
const IN_USE: &str = "end the other tool or job that reads them, or use another device";

/// Explains why Level Zero does not start with the variable set.
pub fn of_start() -> Obstacle {
    let symptom = format!("Level Zero does not start with {VARIABLE}=1");
    of_libraries(&symptom, &missing_libraries())
}

/// Explains why metrics, which were not on from the start, could not be switched on later.
pub(crate) fn of_enabling(failure: Failure) -> Obstacle {
    match switch::outcome() {
        Some(TrialOutcome::Fatal) => of_start(),
        _ if failure.1 == ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => of_listing(failure),
        outcome => Obstacle::new(
            match outcome {
                Some(TrialOutcome::Unknown(why)) => format!("{VARIABLE} was not set, since {why}"),
                _ => format!("Level Zero started without {VARIABLE}=1"),
            },
            format!("set {VARIABLE}=1 yourself if `zescore doctor` finds counters here"),
        ),
    }
}

pub(crate) fn of_listing(failure: Failure) -> Obstacle {
    match (failure.1, Permission::here()) {
        (ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, _) => of_no_counters(false),
        (ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, _) | (_, Permission::Granted) => {
            of_libraries(&failure.to_string(), &missing_libraries())
        }
        (_, permission) => explain_access(failure, permission),
    }
}

/// Explains why a device has no counters. Without its libraries, the driver of a Max GPU still has
/// a group for stalls.
pub(crate) fn of_no_counters(has_other_groups: bool) -> Obstacle {
    match has_other_groups {
        true => of_libraries(
            "the driver offers only stall sampling",
            &missing_libraries(),
        ),
        false => Obstacle::new(
            "the driver has no metrics for this device",
            "install a release of the driver that has them",
        ),
    }
}

/// Explains why a streamer or queries are refused, although the groups are there.
pub fn of_access(failure: Failure) -> Obstacle {
    explain_access(failure, Permission::here())
}

fn explain_access(failure: Failure, permission: Permission) -> Obstacle {
    let allow = |sysctl| format!("have an administrator run `sysctl {sysctl}=0`");
    let either = || format!("{} ({} with the xe driver)", allow(SYSCTLS[0]), SYSCTLS[1]);
    let (cause, remedy) = match (failure.1, permission) {
        (ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, _) => return of_no_counters(false),
        (ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE | ZE_RESULT_ERROR_NOT_AVAILABLE, _) => (
            "the device's counters are busy".to_owned(),
            IN_USE.to_owned(),
        ),
        (_, Permission::Denied(sysctl)) => {
            (format!("{sysctl} keeps them from users"), allow(sysctl))
        }
        (ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS, _) => {
            ("the kernel keeps them from users".to_owned(), either())
        }
        (_, Permission::Granted) => (
            "the device's counters are most likely busy in another process".to_owned(),
            IN_USE.to_owned(),
        ),
        (_, Permission::Unknown) => (
            "the device's counters are busy, or the kernel keeps them from users".to_owned(),
            format!("{IN_USE}, or else {}", either()),
        ),
    };
    Obstacle::new(format!("{cause} ({failure})"), remedy)
}

fn of_libraries(symptom: &str, missing: &[(&str, &str)]) -> Obstacle {
    if missing.is_empty() {
        return Obstacle::new(
            format!("{symptom}, although Intel's metric libraries are there"),
            "install the releases of intel-metrics-discovery and intel-metrics-library that go \
             with the driver",
        );
    }
    let (libraries, packages): (Vec<_>, Vec<_>) = missing.iter().copied().unzip();
    Obstacle::new(
        format!(
            "{symptom}, and {} cannot be loaded",
            libraries.join(" and ")
        ),
        format!(
            "install {}, or extend LD_LIBRARY_PATH",
            packages.join(" and ")
        ),
    )
}

fn missing_libraries() -> Vec<(&'static str, &'static str)> {
    // SAFETY: these are libraries that the driver loads itself.
    let loads = |name: &&str| unsafe { libloading::Library::new(name) }.is_ok();
    let missing = LIBRARIES
        .iter()
        .filter(|(names, _)| !names.iter().any(loads));
    missing
        .map(|(names, package)| (names[0], *package))
        .collect()
}

#[derive(Clone, Copy)]
enum Permission {
    Granted,
    /// This sysctl denies the access.
    Denied(&'static str),
    /// Neither sysctl can be read, as in some containers.
    Unknown,
}

impl Permission {
    fn here() -> Self {
        // SAFETY: the call has no arguments and cannot fail.
        Self::by("/proc/sys".as_ref(), unsafe { libc::geteuid() } == 0)
    }

    fn by(folder: &Path, is_root: bool) -> Self {
        let mut permission = Self::Unknown;
        for sysctl in SYSCTLS {
            match std::fs::read_to_string(folder.join(sysctl.replace('.', "/"))) {
                Ok(value) if value.trim() != "0" && !is_root => return Self::Denied(sysctl),
                Ok(_) => permission = Self::Granted,
                Err(_) => {}
            }
        }
        permission
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sysctl_is_blamed_only_if_it_can_be_the_cause() {
        let folder = tempfile::tempdir().unwrap();
        let message = |result, is_root| {
            let permission = Permission::by(folder.path(), is_root);
            explain_access(Failure("open", result), permission).to_string()
        };
        let unknown = ZE_RESULT_ERROR_UNKNOWN;
        assert!(message(unknown, false).contains("busy, or the kernel"));

        std::fs::create_dir_all(folder.path().join("dev/xe")).unwrap();
        let set = |value| std::fs::write(folder.path().join("dev/xe/observation_paranoid"), value);
        set("1\n").unwrap();
        assert!(message(unknown, false).ends_with("`sysctl dev.xe.observation_paranoid=0`"));
        assert!(!message(unknown, true).contains("sysctl"));
        assert!(!message(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, false).contains("sysctl"));
        set("0\n").unwrap();
        assert!(message(unknown, false).contains("busy in another process"));
    }

    #[test]
    fn only_a_library_that_is_missing_is_named() {
        let obstacle = of_libraries("no start", &[("libigdml.so.1", "intel-metrics-library")]);
        assert_eq!(
            obstacle.cause,
            "no start, and libigdml.so.1 cannot be loaded"
        );
        assert!(
            of_libraries("no start", &[])
                .cause
                .ends_with("libraries are there")
        );
    }
}
