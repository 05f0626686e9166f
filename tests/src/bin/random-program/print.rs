//! A plan for people to read: a line for each step, and one for each recorded command.

use std::fmt::{Display, Formatter, Result};

use crate::plan::{Action, Call, Command, Plan, Script};

impl Display for Plan {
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
            Self::Append(lane, command) => write!(f, "{lane:?}: {command}"),
            Self::HandOver(lane, command) => write!(f, "{lane:?}: {command}, handed over"),
            Self::Record(id, script) => write!(f, "Record {id:?}: {script}"),
            Self::Replay(replay) => write!(f, "{replay:?}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Display for Script {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let order = if self.in_order { "in" } else { "out of" };
        write!(f, "{:?}, {order} order, {:?}", self.form, self.site)?;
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
