//! Whether there are hardware counters. A machine without them can be measured all the same, so
//! they are *absent* and have not *failed*.

use std::collections::BTreeSet;

use anyhow::Result;
use zescore_adapter::counters::Obstacle;

use super::checks::Check;
use super::examination::Examination;
use crate::metrics::Survey;

pub fn checks(examination: &Examination, soft_device: bool) -> Result<Vec<Check>> {
    let absent = |subject: &str, Obstacle { cause, remedy }: &Obstacle| {
        Check::failed(subject, cause.clone(), &format!("To have them, {remedy}.")).excused()
    };
    let level_zero = examination.level_zero_devices().len();
    let cuda = examination.cuda_devices().len();
    let mut checks = Vec::new();
    for (source, numbers, state) in [
        (Survey::TRIED_LEVEL_ZERO, 0..level_zero, "free for use"),
        (Survey::CUDA, level_zero..level_zero + cuda, "permitted"),
    ] {
        if numbers.is_empty() {
            continue;
        }
        let survey = Survey::of(&[source], soft_device)?;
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
