//! Hardware counters: what is asked for is checked against the devices before the program starts.

use std::process::Command;

use anyhow::{Result, bail, ensure};
use zescore_adapter::config::{COUNTERS, SAMPLE_BUFFER, SAMPLE_COUNTERS, SAMPLE_INTERVAL};
use zescore_adapter::counters::{Obstacle, Sampling, SelectError};
use zescore_experiment::Experiment;
use zescore_experiment::job::Job;

use crate::message::say;
use crate::survey::Survey;

#[derive(clap::Args)]
#[group(id = "counting")]
pub struct Options {
    /// Read these hardware counters for each kernel; see `zescore metrics` [ZESCORE_COUNTERS]
    #[arg(long, value_name = "LIST")]
    counters: Vec<String>,
    /// Sample these hardware counters over time [ZESCORE_SAMPLE_COUNTERS]
    #[arg(long, value_name = "LIST")]
    sample_counters: Vec<String>,
    /// The time between samples, such as 100us [ZESCORE_SAMPLE_INTERVAL]
    #[arg(long, value_name = "TIME")]
    sample_interval: Option<String>,
    /// Memory for each device's unread samples, such as 64M [ZESCORE_SAMPLE_BUFFER]
    #[arg(long, value_name = "SIZE")]
    sample_buffer: Option<String>,
}

impl Options {
    /// Hands the options down as variables, and gives the list that is to be measured.
    pub fn prepare(&self, command: &mut Command) -> Result<Option<(String, Sampling)>> {
        let list = |lists: &[String]| (!lists.is_empty()).then(|| lists.join(","));
        let options = [
            ("--counters", COUNTERS, list(&self.counters)),
            (
                "--sample-counters",
                SAMPLE_COUNTERS,
                list(&self.sample_counters),
            ),
            (
                "--sample-interval",
                SAMPLE_INTERVAL,
                self.sample_interval.clone(),
            ),
            ("--sample-buffer", SAMPLE_BUFFER, self.sample_buffer.clone()),
        ];
        let config = super::options::hand_down(command, options)?;
        ensure!(
            config.counters.is_none() || config.sample_counters.is_none(),
            "a device cannot be sampled while it counts for each kernel: \
             make one run with --counters ({COUNTERS}), and one with --sample-counters ({SAMPLE_COUNTERS})"
        );
        ensure!(
            config.sample_counters.is_some()
                || (self.sample_interval.is_none() && self.sample_buffer.is_none()),
            "--sample-interval and --sample-buffer need --sample-counters"
        );
        let request = config.counter_request();
        Ok(request.map(|(list, sampling)| (list.to_owned(), sampling)))
    }
}

/// Fails if no device takes the list. Gives the obstacle if none could even with a better list.
///
/// Where only some devices can, the program may well use just those. If not, its source says so.
pub fn check(survey: &Survey, list: &str, sampling: Sampling) -> Result<Option<Obstacle>> {
    // The program may bring a loader of its own, and find devices that we do not.
    if survey.devices.is_empty() && survey.obstacles == [Survey::no_gpu()] {
        return Ok(None);
    }
    let (mut blocked, mut errors) = (None, Vec::new());
    for device in survey.devices.iter().filter(|d| !d.groups.is_empty()) {
        match (device.select(list, sampling), &device.obstacle) {
            (Ok(_), None) => return Ok(None),
            (Ok(_), Some(obstacle)) => blocked = blocked.or(Some(obstacle.clone())),
            (Err(error), _) => errors.push(error),
        }
    }
    // The device that comes closest to taking the list is most likely the one that is meant.
    let closeness = |error: &SelectError| match error {
        SelectError::Unknown { name, nearest } => (0, list.find(name), nearest.len()),
        SelectError::SeveralPasses { .. } => (2, None, 0),
        _ => (1, None, 0),
    };
    // The list may be meant for a device whose names are not known.
    let unlisted = survey.devices.iter().filter(|d| d.groups.is_empty());
    let unlisted = unlisted.filter_map(|device| device.obstacle.as_ref());
    let obstacle = survey.obstacles.iter().chain(unlisted).next();
    match (errors.into_iter().rev().max_by_key(closeness), obstacle) {
        _ if blocked.is_some() => Ok(blocked),
        (Some(error), Some(obstacle)) => bail!("{error}; and some devices have {obstacle}"),
        (Some(error), None) => bail!(error),
        (None, Some(obstacle)) => Ok(Some(obstacle.clone())),
        (None, None) => Ok(Some(Obstacle::new("no device offers any", ""))),
    }
}

/// Lets the program run as if no counters had been asked for. One rank of a job says why.
pub fn go_without(command: &mut Command, obstacle: &Obstacle, experiment: &Experiment) {
    command.env_remove(COUNTERS).env_remove(SAMPLE_COUNTERS);
    let topic = format!(
        "no-counters-{:x}",
        crc32fast::hash(obstacle.remedy.as_bytes())
    );
    if experiment.is_first_to_report(&topic) {
        let job = Job::from_env().filter(Job::has_other_ranks);
        let whose = job.map(|job| format!("rank {} and all ranks alike have ", job.rank));
        let whose = whose.unwrap_or_default();
        say(format_args!(
            "{whose}{obstacle}; the run goes on without them"
        ));
    }
}

#[cfg(test)]
mod tests {
    use zescore_adapter::counters::{Aggregation, Counter, CounterGroup, DeviceCatalog};

    use super::*;

    /// Makes a device with each counter in a group of its own, all in one domain.
    fn device(counters: &[&str], obstacle: Option<&str>) -> DeviceCatalog {
        let group = |name: &&str| CounterGroup {
            name: format!("{name}Group"),
            description: String::new(),
            sampling: Sampling::Kernel,
            domain: Some(0),
            counters: vec![Counter {
                name: (*name).to_owned(),
                description: String::new(),
                unit: String::new(),
                rule: Aggregation::Sum,
                meaning: None,
            }],
            submetrics: Vec::new(),
        };
        DeviceCatalog {
            groups: counters.iter().map(group).collect(),
            obstacle: obstacle.map(|cause| Obstacle::new(cause, "")),
            ..DeviceCatalog::default()
        }
    }

    #[test]
    fn among_unlike_devices_the_one_that_is_meant_decides() {
        let survey = Survey {
            devices: vec![
                device(&["Reads"], None),
                device(&["Loads", "Stores"], None),
                device(&["Warps"], Some("locked")),
                device(&[], Some("mute")),
            ],
            obstacles: Vec::new(),
        };
        let check = |list| check(&survey, list, Sampling::Kernel).map_err(|e| e.to_string());
        assert_eq!(check("Stores"), Ok(None));
        assert_eq!(check("Warps"), Ok(Some(Obstacle::new("locked", ""))));
        for (list, part) in [
            ("Loads,Stores", "make 2 runs"),
            ("Loads,Storse", "\"Storse\"; nearest: Stores"),
            ("Z", "some devices have no hardware counters: mute"),
        ] {
            assert!(check(list).unwrap_err().contains(part), "{:?}", check(list));
        }
    }
}
