//! Whether there are hardware counters. A machine without them can be measured all the same, so
//! they are *absent* and have not *failed*.

use std::collections::BTreeSet;

use anyhow::Result;
use zescore_adapter::counters::Obstacle;
use zescore_setup::Check;

use super::test_run::TestRun;
use crate::survey::Survey;

pub fn checks(test_run: &TestRun, soft_device: bool) -> Result<Vec<Check>> {
    let absent = |subject: &str, Obstacle { cause, remedy }: &Obstacle| {
        Check::failed(subject, cause.clone(), &format!("To have them, {remedy}.")).excused()
    };
    let (mut checks, mut numbers) = (Vec::new(), 0..0);
    for ((name, api), trials) in zescore_sources::device_apis().zip(&test_run.apis) {
        numbers = numbers.end..numbers.end + trials.devices.len();
        if numbers.is_empty() {
            continue;
        }
        let (survey, state) = (Survey::try_out(name, soft_device)?, api.usable_counters);
        checks.extend(survey.obstacles.iter().map(|why| absent("Counters", why)));
        for (number, device) in (numbers.start..).zip(&survey.devices) {
            let subject = format!("Device {number}, counters");
            let groups: BTreeSet<_> = device.groups.iter().map(|group| &group.name).collect();
            checks.push(match &device.obstacle {
                None => Check::passed(&subject, format!("{} groups, {state}", groups.len())),
                Some(why) => absent(&subject, why),
            });
        }
    }
    Ok(checks)
}
