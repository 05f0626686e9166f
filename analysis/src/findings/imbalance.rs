//! How unequally the ranks load their devices. The summary is enough for that.

use std::collections::BTreeMap;

use super::model::Imbalance;
use crate::summary::ProcessRow;

pub fn of(processes: &[ProcessRow]) -> Vec<Imbalance> {
    let kernels = compare("kernels", processes, |process| process.kernel_seconds);
    let copies = compare("copies", processes, |process| process.copy_seconds);
    kernels.into_iter().chain(copies).collect()
}

fn compare(
    of: &'static str,
    processes: &[ProcessRow],
    time: fn(&ProcessRow) -> f64,
) -> Option<Imbalance> {
    let mut ranks = BTreeMap::<u32, f64>::new();
    for process in processes {
        if let Some(rank) = process.rank {
            *ranks.entry(rank).or_default() += time(process);
        }
    }
    let (&min_rank, &min_seconds) = ranks.iter().min_by(|a, b| a.1.total_cmp(b.1))?;
    let (&max_rank, &max_seconds) = ranks.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    (ranks.len() > 1 && max_seconds > 0.0).then(|| Imbalance {
        of,
        ranks: ranks.len(),
        min_seconds,
        mean_seconds: ranks.values().sum::<f64>() / ranks.len() as f64,
        max_seconds,
        min_rank,
        max_rank,
    })
}
