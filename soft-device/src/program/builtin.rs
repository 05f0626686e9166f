//! The kernels that need nothing installed.

use super::{Argument, Launch};
use crate::clock;
use crate::error::{Error, Result};
use crate::ffi::Address;
use level_zero_sys::*;
use std::ffi::CStr;
use std::time::Duration;

/// The bytes of the native module that holds them.
pub const MODULE: &[u8] = b"zescore built-in kernels";
pub const NAMES: [&CStr; 2] = [c"heat_step", c"add_one"];

const DEFAULT_TIME: Duration = Duration::from_micros(10);

#[derive(Clone, Copy)]
pub enum Builtin {
    HeatStep,
    AddOne,
    /// Any other name: takes the nanoseconds in its first argument, if that is set.
    Busy,
}

impl Builtin {
    pub fn named(name: &str) -> Self {
        match name {
            "heat_step" => Self::HeatStep,
            "add_one" => Self::AddOne,
            _ => Self::Busy,
        }
    }

    /// The size of each parameter.
    pub fn parameters(self) -> &'static [usize] {
        match self {
            Self::HeatStep => &[8, 8, 4, 4],
            Self::AddOne | Self::Busy => &[8],
        }
    }

    /// Fails if the kernel could not run with these arguments.
    pub fn check(self, arguments: &[Argument]) -> Result {
        let pointers = match self {
            Self::HeatStep => 2,
            Self::AddOne => 1,
            Self::Busy => 0,
        };
        match (0..pointers).find(|&index| pointer(&arguments[index]).is_null()) {
            Some(index) => Err(Error::misuse(
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                format!("argument {index} of the kernel is null or not set"),
            )),
            None => Ok(()),
        }
    }

    pub fn run(self, launch: &Launch) {
        let arguments = &launch.arguments;
        let number = |index: usize| u32::from_ne_bytes(arguments[index].bytes()) as usize;
        match self {
            Self::HeatStep => heat_step(
                pointer(&arguments[0]),
                pointer(&arguments[1]),
                number(2),
                number(3),
            ),
            Self::AddOne => pointer(&arguments[0]).increment(),
            Self::Busy => clock::pass(match &arguments[0] {
                Argument::Unset => DEFAULT_TIME,
                time => Duration::from_nanos(u64::from_ne_bytes(time.bytes())),
            }),
        }
    }
}

fn pointer(argument: &Argument) -> Address {
    Address::from_argument(argument.bytes())
}

/// Each inner cell becomes the mean of its four neighbours. The border stays as it is.
fn heat_step(from: Address, to: Address, width: usize, height: usize) {
    const CELL: usize = size_of::<f64>();
    let old = |index: usize| from.add(index * CELL).read::<f64>();
    to.copy_from(from, width * height * CELL);
    for y in 1..height.saturating_sub(1) {
        for i in y * width + 1..((y + 1) * width).saturating_sub(1) {
            to.add(i * CELL)
                .write(0.25 * (old(i - width) + old(i + width) + old(i - 1) + old(i + 1)));
        }
    }
}
