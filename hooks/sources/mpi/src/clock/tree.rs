//! Who measures whose clock.
//!
//! The lowest rank of each clock domain leads it. The leaders form a binomial tree, so the number
//! of those that know the world's time doubles in each round:
//!
//! ```text
//! round 1   0 → 1
//! round 2   0 → 2   1 → 3
//! round 3   0 → 4   1 → 5   2 → 6   3 → 7
//! ```

use std::collections::HashSet;

/// One rank's neighbours.
#[derive(Debug, Default, PartialEq)]
pub struct Neighbours {
    /// The rank from which this one learns world time. Rank 0 has none.
    pub parent: Option<u32>,
    /// The leaders whose clocks this rank then measures, in this order.
    pub children: Vec<u32>,
    /// The other ranks of the domain that this rank leads.
    pub followers: Vec<u32>,
}

impl Neighbours {
    /// Finds the neighbours of `rank`. `domains` has the clock domain of each rank.
    pub fn of(rank: u32, domains: &[u64]) -> Self {
        let ranks = || (0..).zip(domains);
        let own = domains[rank as usize];
        let mut peers = ranks().filter_map(|(rank, &domain)| (domain == own).then_some(rank));
        let leader = peers.next();
        if leader != Some(rank) {
            return Self {
                parent: leader,
                ..Self::default()
            };
        }

        let mut seen = HashSet::new();
        let leaders = ranks().filter_map(|(rank, domain)| seen.insert(domain).then_some(rank));
        let leaders: Vec<u32> = leaders.collect();
        let index = leaders.partition_point(|&leader| leader < rank);
        let own_round = index.checked_ilog2();
        let later_rounds = own_round.map_or(0, |round| round + 1)..;
        let child = |round: u32| leaders.get(index + (1_usize << round)).copied();
        Self {
            parent: own_round.map(|round| leaders[index - (1 << round)]),
            children: later_rounds.map_while(child).collect(),
            followers: peers.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The round in which each rank learns the time. Only its parent may tell it, and only once.
    fn rounds(domains: &[u64]) -> Vec<u32> {
        let mut rounds = vec![None; domains.len()];
        rounds[0] = Some(0);
        for rank in 0..domains.len() as u32 {
            let neighbours = Neighbours::of(rank, domains);
            let own = rounds[rank as usize].expect("a lower rank has told it");
            let children = neighbours.children.iter().zip(own + 1..);
            let followers = neighbours.followers.iter().map(|follower| (follower, own));
            for (&told, round) in children.chain(followers) {
                assert_eq!(Neighbours::of(told, domains).parent, Some(rank));
                assert_eq!(rounds[told as usize].replace(round), None);
            }
        }
        rounds.into_iter().flatten().collect()
    }

    #[test]
    fn the_rounds_grow_with_the_logarithm_of_the_domains() {
        for (hosts, expected) in [(1, 0), (2, 1), (3, 2), (8, 3), (9, 4), (100, 7)] {
            let in_blocks: Vec<_> = (0..3 * hosts).map(|rank| rank / 3).collect();
            let in_turn: Vec<_> = (0..3 * hosts).map(|rank| rank % hosts).collect();
            for domains in [in_blocks, in_turn] {
                assert_eq!(rounds(&domains).into_iter().max(), Some(expected));
            }
        }
    }

    #[test]
    fn only_the_leader_of_a_domain_is_measured() {
        let domains = [7, 7, 3, 7, 3];
        assert_eq!(Neighbours::of(0, &domains).children, [2]);
        assert_eq!(Neighbours::of(0, &domains).followers, [1, 3]);
        assert_eq!(Neighbours::of(2, &domains).followers, [4]);
    }
}
