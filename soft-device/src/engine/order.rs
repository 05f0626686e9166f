//! Which earlier commands of a queue a new one must follow.

use crate::command::Action;
use crate::latch::Latch;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub struct OrderRule {
    follows_all: bool,
    blocks_later: bool,
}

impl OrderRule {
    pub const BARRIER: Self = Self {
        follows_all: true,
        blocks_later: true,
    };
    /// The rule of a marker that follows all earlier commands, and delays no later one.
    pub const OBSERVER: Self = Self {
        follows_all: true,
        blocks_later: false,
    };
    const WAIT: Self = Self {
        follows_all: false,
        blocks_later: true,
    };
    const FREE: Self = Self {
        follows_all: false,
        blocks_later: false,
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
pub struct QueueOrder {
    /// The last command that all later ones wait for.
    last_blocker: Option<Arc<Latch>>,
    /// When all of these are open, the queue is idle.
    outstanding: Vec<Arc<Latch>>,
}

impl QueueOrder {
    /// Adds the command that opens `done`, and returns the latches of those that it follows.
    pub fn place(&mut self, rule: OrderRule, done: &Arc<Latch>) -> Vec<Arc<Latch>> {
        let earlier = match rule.follows_all {
            true => std::mem::take(&mut self.outstanding),
            false => self.last_blocker.iter().cloned().collect(),
        };
        if self.outstanding.len() == self.outstanding.capacity() {
            self.outstanding.retain(|latch| !latch.is_open());
            self.outstanding.reserve(self.outstanding.len());
        }
        self.outstanding.push(done.clone());
        if rule.blocks_later {
            self.last_blocker = Some(done.clone());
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
    fn followed(rules: &[OrderRule]) -> Vec<Vec<usize>> {
        let latches: Vec<Arc<Latch>> = rules.iter().map(|_| Arc::default()).collect();
        let position = |latch| {
            latches
                .iter()
                .position(|other| Arc::ptr_eq(other, &latch))
                .unwrap()
        };
        let mut order = QueueOrder::default();
        let place = |(&rule, done)| order.place(rule, done).into_iter().map(position).collect();
        rules.iter().zip(&latches).map(place).collect()
    }

    #[test]
    fn a_barrier_parts_the_commands_before_it_from_those_after() {
        let rules = [
            OrderRule::FREE,
            OrderRule::FREE,
            OrderRule::BARRIER,
            OrderRule::FREE,
            OrderRule::FREE,
        ];
        assert_eq!(
            followed(&rules),
            [vec![], vec![], vec![0, 1], vec![2], vec![2]]
        );
    }

    #[test]
    fn a_wait_blocks_later_commands_and_an_observer_does_not() {
        let rules = [
            OrderRule::FREE,
            OrderRule::WAIT,
            OrderRule::OBSERVER,
            OrderRule::FREE,
            OrderRule::BARRIER,
        ];
        assert_eq!(
            followed(&rules),
            [vec![], vec![], vec![0, 1], vec![1], vec![2, 3]]
        );
    }
}
