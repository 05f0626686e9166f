//! A program for people to read: a line for each step, and one for each recorded command.

use std::fmt::{Display, Formatter, Result};

use crate::program::{Action, Call, Command, RandomProgram, Replayable};

impl Display for RandomProgram {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "{:?}", self.machine)?;
        for (number, step) in self.steps.iter().enumerate() {
            write!(f, "{number:4} t{} ", step.thread)?;
            if !step.after.is_empty() {
                write!(f, "(after {:?}) ", step.after)?;
            }
            writeln!(f, "{}", step.call)?;
        }
        writeln!(f, "Ending: {:?}", self.ending)
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Append(queue, command) => write!(f, "{queue:?}: {command}"),
            Self::HandOver(queue, command) => write!(f, "{queue:?}: {command}, handed over"),
            Self::Record(id, replayable) => write!(f, "Record {id:?}: {replayable}"),
            Self::Replay(replay) => write!(f, "{replay:?}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Display for Replayable {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let order = if self.in_order { "in" } else { "out of" };
        write!(f, "{:?}, {order} order, {:?}", self.kind, self.group)?;
        let mut commands = self.commands.iter().enumerate();
        commands.try_for_each(|(position, command)| write!(f, "\n{position:12}: {command}"))
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.action {
            Action::Kernel(kernel) => write!(f, "Kernel({:?}, {} µs)", kernel.id, kernel.micros)?,
            Action::Copy(id, _) | Action::Fill(id) => {
                write!(f, "{:?} of {} bytes", self.action, id.bytes())?;
            }
            other => write!(f, "{other:?}")?,
        }
        if !self.waits.is_empty() {
            write!(f, " waits {:?}", self.waits)?;
        }
        if let Some(event) = self.signal {
            write!(f, " signals {event:?}")?;
        }
        self.mutable
            .map_or(Ok(()), |mutable| write!(f, " {mutable:?}"))
    }
}
