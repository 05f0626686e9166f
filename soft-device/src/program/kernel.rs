//! A kernel, and a launch of it.

use super::function::{Code, Function};
use super::{Argument, MAX_GROUP_SIZE};
use crate::error::{Error, Result, print_message, require};
use crate::ffi::{Address, opencl};
use crate::handles::Object;
use crate::lock::Lock;
use crate::metrics::{Total, Totals};
use level_zero_sys::*;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

pub struct Kernel {
    /// What a launch would be now.
    pub next: Lock<Launch>,
    pub indirect_access: AtomicU32,
}

impl Object for Kernel {
    type Handle = ze_kernel_handle_t;
}

impl Kernel {
    pub fn new(function: Function) -> Self {
        let launch = Launch {
            arguments: vec![Argument::Unset; function.signature.parameters.len()],
            function: Arc::new(function),
            groups: GroupCount::Direct([1; 3]),
            group_size: [1; 3],
            offset: [0; 3],
        };
        Self {
            next: Lock::new(launch),
            indirect_access: 0.into(),
        }
    }

    pub fn function(&self) -> Arc<Function> {
        self.next.lock().function.clone()
    }

    pub fn launch(&self, groups: GroupCount) -> Launch {
        Launch {
            groups,
            ..self.next.lock().clone()
        }
    }
}

#[derive(Clone, Copy)]
pub enum GroupCount {
    Direct([u32; 3]),
    /// The counts are read when the kernel runs.
    Indirect(Address),
}

impl From<ze_group_count_t> for GroupCount {
    fn from(count: ze_group_count_t) -> Self {
        Self::Direct([count.groupCountX, count.groupCountY, count.groupCountZ])
    }
}

#[derive(Clone)]
pub struct Launch {
    pub function: Arc<Function>,
    pub arguments: Vec<Argument>,
    pub groups: GroupCount,
    pub group_size: [u32; 3],
    pub offset: [u32; 3],
}

impl Launch {
    pub fn set_argument(&mut self, index: u32, argument: Argument) -> Result {
        let slot = self.arguments.get_mut(index as usize).ok_or_else(|| {
            Error::refusal(
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
                format!("the kernel has no argument {index}"),
            )
        })?;
        *slot = argument;
        Ok(())
    }

    pub fn set_group_size(&mut self, size: [u32; 3]) -> Result {
        let items = size
            .iter()
            .fold(1u32, |items, &side| items.saturating_mul(side));
        let fits = (1..=MAX_GROUP_SIZE).contains(&items);
        require(
            fits,
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            "a group must have 1 to 1024 items",
        )?;
        self.group_size = size;
        Ok(())
    }

    /// Fails if the launch could not run.
    pub fn check(&self) -> Result {
        match &self.function.code {
            Code::Builtin(builtin) => builtin.check(&self.arguments),
            Code::Compiled(_) => {
                if opencl::has_shut_down() {
                    // An error would be thrown in a static destructor, and abort the program.
                    print_message(format_args!(
                        "kernel {} will not run: {}",
                        self.function.name,
                        opencl::SHUT_DOWN
                    ));
                }
                Ok(())
            }
        }
    }

    fn group_count(&self) -> [u32; 3] {
        match self.groups {
            GroupCount::Direct(groups) => groups,
            GroupCount::Indirect(address) => address.read(),
        }
    }

    /// What running the launch now adds to the hardware counters. Of a compiled kernel, only the
    /// threads are known.
    pub fn cost(&self) -> Totals {
        let product = |sides: [u32; 3]| sides.map(u64::from).into_iter().fold(1, u64::wrapping_mul);
        let (groups, lanes) = (product(self.group_count()), self.function.subgroup_size());
        let threads = groups.wrapping_mul(product(self.group_size).div_ceil(lanes.into()));
        let cost = match &self.function.code {
            Code::Builtin(builtin) if groups > 0 => builtin.cost(&self.arguments),
            _ => Totals::default(),
        };
        cost.with(Total::Threads, threads)
    }

    pub fn run(&self) -> std::result::Result<(), String> {
        let groups = self.group_count();
        if groups.contains(&0) {
            return Ok(());
        }
        match &self.function.code {
            Code::Builtin(builtin) => builtin.run(&self.arguments),
            Code::Compiled(kernel) => {
                let local = self.group_size.map(|side| side as usize);
                let global = std::array::from_fn(|axis| local[axis] * groups[axis] as usize);
                let offset = self.offset.map(|offset| offset as usize);
                let range = opencl::NdRange {
                    offset,
                    global,
                    local,
                };
                let outcome = kernel.run(&self.function.values(&self.arguments), &range);
                // Work that is still in flight at exit is dropped.
                if outcome.is_err() && !opencl::has_shut_down() {
                    return outcome;
                }
            }
        }
        Ok(())
    }
}
