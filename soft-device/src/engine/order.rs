//! Which earlier commands of a queue a new one must follow.

use crate::command::Action;
use crate::latch::Latch;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub struct Rank {
    follows_all: bool,
    holds_later: bool,
}

impl Rank {
    pub const BARRIER: Self = Self {
        follows_all: true,
        holds_later: true,
    };
    /// Notices that all earlier commands are over, and delays nothing.
    pub const WATCHER: Self = Self {
        follows_all: true,
        holds_later: false,
    };
    const WAIT: Self = Self {
        follows_all: false,
        holds_later: true,
    };
    const FREE: Self = Self {
        follows_all: false,
        holds_later: false,
    };

    pub fn of(action: &Action, in_order: bool) -> Self {
        match action {
            _ if in_order => Self::BARRIER,
            _ if action.is_operation() => Self::FREE,
            // Intel's driver runs the query as a kernel.
            Action::QueryTimestamps(_) => Self::FREE,
            Action::Wait => Self::WAIT,
            _ => Self::BARRIER,
        }
    }
}

#[derive(Default)]
pub struct Order {
    /// The last command that holds all later ones.
    holder: Option<Arc<Latch>>,
    /// When all of these are open, the queue is idle.
    outstanding: Vec<Arc<Latch>>,
}

impl Order {
    /// Adds the command that opens `done`, and returns the latches of those that it follows.
    pub fn place(&mut self, rank: Rank, done: &Arc<Latch>) -> Vec<Arc<Latch>> {
        let earlier = match rank.follows_all {
            true => std::mem::take(&mut self.outstanding),
            false => self.holder.iter().cloned().collect(),
        };
        if self.outstanding.len() == self.outstanding.capacity() {
            self.outstanding.retain(|latch| !latch.is_open());
            self.outstanding.reserve(self.outstanding.len());
        }
        self.outstanding.push(done.clone());
        if rank.holds_later {
            self.holder = Some(done.clone());
        }
        earlier
    }

    /// The one latch that stands for all commands so far, if there is one.
    pub fn last(&self) -> Option<Arc<Latch>> {
        match &self.outstanding[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each command, the positions of those that it follows.
    fn followed(ranks: &[Rank]) -> Vec<Vec<usize>> {
        let latches: Vec<Arc<Latch>> = ranks.iter().map(|_| Arc::default()).collect();
        let position = |latch| {
            latches
                .iter()
                .position(|other| Arc::ptr_eq(other, &latch))
                .unwrap()
        };
        let mut order = Order::default();
        let place = |(&rank, done)| order.place(rank, done).into_iter().map(position).collect();
        ranks.iter().zip(&latches).map(place).collect()
    }

    #[test]
    fn a_barrier_parts_the_commands_before_it_from_those_after() {
        let ranks = [
            Rank::FREE,
            Rank::FREE,
            Rank::BARRIER,
            Rank::FREE,
            Rank::FREE,
        ];
        assert_eq!(
            followed(&ranks),
            [vec![], vec![], vec![0, 1], vec![2], vec![2]]
        );
    }

    #[test]
    fn a_wait_holds_later_commands_and_a_watcher_does_not() {
        let ranks = [
            Rank::FREE,
            Rank::WAIT,
            Rank::WATCHER,
            Rank::FREE,
            Rank::BARRIER,
        ];
        assert_eq!(
            followed(&ranks),
            [vec![], vec![], vec![0, 1], vec![1], vec![2, 3]]
        );
    }
}
