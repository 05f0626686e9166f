//! Whether there are hardware counters. A machine without them can be measured all the same, so
//! they are *absent* and have not *failed*.

use std::collections::BTreeSet;

use anyhow::Result;
use zescore_adapter::counters::Obstacle;

use super::examination::Examination;
use crate::message::printable;
use crate::metrics::Survey;

pub fn lines(examination: &Examination, soft_device: bool) -> Result<Vec<String>> {
    let has_devices = [
        !examination.level_zero_devices().is_empty(),
        !examination.cuda.is_empty(),
    ];
    let survey = Survey::try_out(has_devices, soft_device)?;
    let line = |verdict: &str, text: &str| format!("{verdict:<8}{}", printable(text));
    let absent = |subject: &str, Obstacle { cause, remedy }: &Obstacle| {
        let finding = line("absent", &format!("{subject}: {cause}"));
        format!(
            "{finding}\n{}",
            line("", &format!("To have them, {remedy}."))
        )
    };
    let of_drivers = survey.obstacles.iter().map(|why| absent("Counters", why));
    let of_devices = survey.devices.iter().enumerate().map(|(index, device)| {
        let subject = format!("Device {index}, counters");
        let groups: BTreeSet<_> = device.groups.iter().map(|group| &group.name).collect();
        match &device.obstacle {
            None => line(
                "ok",
                &format!("{subject}: {} groups, free for use", groups.len()),
            ),
            Some(why) => absent(&subject, why),
        }
    });
    Ok(of_drivers.chain(of_devices).collect())
}
