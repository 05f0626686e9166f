//! `zescore metrics`: the hardware counters of this machine's devices.

mod model;
mod text;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result, bail};
use zescore_adapter::counters::SelectError;

use crate::message::say;
use crate::survey::{self, Survey};
use model::{DeviceListing, Listing};

#[derive(clap::Args)]
pub struct Options {
    /// List the software device's counters [ZESCORE_SOFT_DEVICE]
    #[arg(long)]
    soft_device: bool,
    /// Print JSON, with whole descriptions
    #[arg(long)]
    json: bool,
    /// Explain this counter, group or preset
    name: Option<String>,
    /// Be the process that asks this API's driver
    #[arg(long, hide = true, value_name = "API")]
    probe: Option<String>,
    /// With --probe: also use the counters for a moment
    #[arg(long, hide = true, requires = "probe")]
    try_out: bool,
}

pub fn main(options: &Options) -> Result<()> {
    if let Some(api) = &options.probe {
        return survey::answer(api, options.try_out);
    }
    let survey = Survey::take(options.soft_device)?;
    let name = options.name.as_deref();
    let mut obstacles: Vec<_> = survey.all_obstacles().map(ToString::to_string).collect();
    obstacles.dedup();
    if survey.devices.iter().all(|device| device.groups.is_empty()) && !obstacles.is_empty() {
        bail!("{}", obstacles.join("; "));
    }
    obstacles.iter().for_each(say);

    let devices = survey
        .devices
        .iter()
        .filter_map(|d| DeviceListing::of(d, name));
    let listing = Listing {
        devices: devices.collect(),
    };
    if let (Some(name), []) = (name, &listing.devices[..]) {
        let nearest = survey.devices.iter().map(|device| device.nearest(name));
        bail!(SelectError::Unknown {
            name: name.to_owned(),
            nearest: nearest.max_by_key(Vec::len).unwrap_or_default(),
        });
    }
    let text = match options.json {
        true => serde_json::to_string_pretty(&listing)?,
        false => text::render(&listing, name.is_some()),
    };
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot print the counters")
        }
        _ => Ok(()),
    }
}
