//! The overview: for what part of each moment the processes had work running on a device.

use std::io;

use zescore_analysis::parallel::par_map;
use zescore_analysis::read::Recording;
use zescore_analysis::trace::{MergedOperations, Nanos};
use zescore_journal::definitions::{LocationId, LocationKind};

use super::encoding::LoadBand;
use crate::selection::number;

const MOST_BANDS: usize = 128;
const BINS: usize = 1_024;

/// Gives a band for each process or, in a large job, for each few that follow one another.
pub fn of(recording: &Recording, window: (Nanos, Nanos)) -> io::Result<Vec<LoadBand>> {
    let processes = &recording.processes;
    let indices: Vec<_> = (0..processes.len()).collect();
    let bands = indices.chunks(indices.len().div_ceil(MOST_BANDS).max(1));
    par_map("summing the load", bands, |members| {
        let mut bins = vec![0.0; BINS];
        for &index in members {
            add_process(&mut bins, recording, index, window)?;
        }
        // Whatever ran shows, however short it was.
        let percent = |sum: f64| (100.0 * sum / members.len() as f64 - 1e-6).ceil() as u8;
        let ends = [members[0], members[members.len() - 1]];
        Ok(LoadBand {
            ranks: ends.map(|index| number(index, &processes[index])),
            load: bins.into_iter().map(percent).collect(),
        })
    })
}

fn add_process(
    bins: &mut [f64],
    recording: &Recording,
    index: usize,
    (from, to): (Nanos, Nanos),
) -> io::Result<()> {
    let locations = recording.processes[index].locations.iter().zip(0..);
    let lanes = locations.filter(|(location, _)| matches!(location.kind, LocationKind::Lane(_)));
    let lanes: Vec<_> = lanes.map(|(_, id)| (index, LocationId(id))).collect();
    let in_bins =
        |time: Nanos| (time.clamp(from, to) - from) as f64 * BINS as f64 / (to - from) as f64;

    let (mut all, mut counted) = (MergedOperations::of(recording, &lanes), 0);
    while let Some(work) = all.next_operation()?.filter(|work| work.start < to) {
        let (start, end) = (in_bins(work.start.max(counted)), in_bins(work.end));
        counted = counted.max(work.end);
        let first = start as usize;
        for (bin, sum) in (first..end.ceil() as usize).zip(bins.iter_mut().skip(first)) {
            *sum += (end.min(bin as f64 + 1.0) - start.max(bin as f64)).max(0.0);
        }
    }
    Ok(())
}
