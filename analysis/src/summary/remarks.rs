//! What the user has to know about a measurement, in a few sentences however large the job.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{LossRow, ProcessRow, Summary, UnfinishedRegion};
use crate::words::{counted, listed, printable};

const MOST_NAMES: usize = 12;
const LONGEST_NAME: usize = 120;

impl Summary {
    /// Says in a few words what was measured.
    pub fn subject(&self) -> Option<String> {
        let first = self.processes.first()?;
        Some(match self.processes.len() {
            1 => printable(&format!("{} on {}", first.program, first.host)),
            count => format!("{count} processes"),
        })
    }

    /// A sentence for each kind of loss, each cause of incompleteness, and each notice.
    pub fn remarks(&self) -> Vec<String> {
        let losses = self.losses.iter();
        let losses = losses.map(|LossRow { reason, count }| format!("{count} lost: {reason}"));
        losses
            .chain(self.incomplete())
            .chain(self.unfinished("still open on the host", |p| &p.open))
            .chain(self.unfinished("still in flight on a device", |p| &p.in_flight))
            .chain(self.notices.iter().cloned())
            .chain(self.never_recorded())
            .collect()
    }

    fn never_recorded(&self) -> Option<String> {
        let was_paused =
            |it: &ProcessRow| it.paused_seconds > 0.0 && it.paused_seconds >= 0.999 * it.seconds;
        let sentence = "recording was off for the whole run: it was never resumed, or the run ended before --from";
        (!self.processes.is_empty() && self.processes.iter().all(was_paused))
            .then(|| sentence.to_owned())
    }

    fn incomplete(&self) -> impl Iterator<Item = String> {
        let mut by_cause = BTreeMap::<&str, Vec<&ProcessRow>>::new();
        for process in &self.processes {
            if let Some(cause) = &process.incomplete {
                by_cause.entry(cause).or_default().push(process);
            }
        }
        by_cause.into_iter().map(|(cause, processes)| {
            let ProcessRow {
                program, pid, rank, ..
            } = processes[0];
            let rank = rank
                .map(|rank| format!("rank {rank}, "))
                .unwrap_or_default();
            let others = match processes.len() as u64 - 1 {
                0 => String::new(),
                count => format!(" (likewise {})", counted(count, "other process", "others")),
            };
            format!("incomplete: {program}, {rank}pid {pid}: {cause}{others}")
        })
    }

    /// Lists what was unfinished, the rarest first: the rank that differs from the others is the
    /// one to look at.
    fn unfinished(&self, what: &str, of: fn(&ProcessRow) -> &[UnfinishedRegion]) -> Option<String> {
        let mut by_name = BTreeMap::<&str, Vec<&ProcessRow>>::new();
        for process in &self.processes {
            let names: BTreeSet<_> = of(process).iter().map(|open| &*open.name).collect();
            for name in names {
                by_name.entry(name).or_default().push(process);
            }
        }
        let mut rows: Vec<_> = by_name.into_iter().collect();
        // Among equally rare names, the innermost comes first.
        rows.sort_by_cached_key(|(name, processes)| {
            let depth = of(processes[0]).iter().rposition(|open| open.name == *name);
            (processes.len(), std::cmp::Reverse(depth))
        });

        let named = rows.iter().take(MOST_NAMES).map(|(name, processes)| {
            let name: String = name.chars().take(LONGEST_NAME).collect();
            let ranks: Option<Vec<_>> = processes.iter().map(|it| it.rank).collect();
            match (&processes[..], ranks) {
                _ if self.processes.len() == 1 => name,
                ([_], Some(ranks)) => format!("{name} (rank {})", ranks[0]),
                ([only], None) => format!("{name} (pid {})", only.pid),
                (_, Some(ranks)) => format!(
                    "{name} (ranks {})",
                    listed(ranks.iter().copied(), ranks.len())
                ),
                (all, None) => format!("{name} ({} processes)", all.len()),
            }
        });
        let more = (rows.len() > MOST_NAMES).then(|| format!("{} more", rows.len() - MOST_NAMES));
        let names: Vec<_> = named.chain(more).collect();
        (!names.is_empty()).then(|| format!("{what}: {}", names.join("; ")))
    }
}
