//! Chooses the journals that a report reads by default. Hosts are taken whole, since what a device
//! did is known only from all processes that share it.

use std::path::PathBuf;

/// Opening a journal and merging its definitions takes about as long as reading so many bytes.
const OPENING_BYTES: u64 = 256 << 10;
/// Hosts after the first are read up to this many bytes in all.
const BUDGET_BYTES: u64 = 32 << 20;
/// Not even the first host is read if it takes more bytes than this.
const MOST_BYTES: u64 = 1 << 30;

pub fn quickly_read(hosts: &[Vec<PathBuf>]) -> Vec<PathBuf> {
    let cost = |journal: &PathBuf| OPENING_BYTES + journal.metadata().map_or(0, |file| file.len());
    let chosen = within_budget(hosts.len(), |host| hosts[host].iter().map(cost).sum());
    chosen.flat_map(|host| hosts[host].clone()).collect()
}

fn within_budget(hosts: usize, cost: impl Fn(usize) -> u64) -> impl Iterator<Item = usize> {
    let mut spent = 0;
    spread(hosts).take_while(move |&host| {
        spent += cost(host);
        spent <= if host == 0 { MOST_BYTES } else { BUDGET_BYTES }
    })
}

/// Gives the numbers below `count`, in such an order that the first few are spread over all of
/// them.
pub fn spread(count: usize) -> impl Iterator<Item = usize> {
    let room = count.next_power_of_two().max(2);
    let mirrored = (0..room).map(move |n| n.reverse_bits() >> (usize::BITS - room.ilog2()));
    mirrored.filter(move |&n| n < count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_taken_from_all_over_the_job_while_there_is_time() {
        let chosen = |hosts, cost| within_budget(hosts, |_| cost).collect::<Vec<_>>();
        assert_eq!(chosen(3, 1), [0, 2, 1]);
        assert_eq!(chosen(1_000, BUDGET_BYTES / 4), [0, 512, 256, 768]);
        assert_eq!(chosen(1_000, MOST_BYTES), [0]);
        assert_eq!(chosen(1, MOST_BYTES + 1), [0; 0]);
    }
}
