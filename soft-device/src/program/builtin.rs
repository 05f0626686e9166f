//! The kernels that need nothing installed.

use super::Argument;
use super::spirv::Parameter::{self, Pointer, Value};
use crate::clock;
use crate::error::{Error, Result};
use crate::ffi::Address;
use crate::metrics::{Total, Totals};
use level_zero_sys::*;
use std::ffi::CStr;
use std::time::Duration;

/// The bytes of the native module that holds the built-in kernels.
pub const MODULE: &[u8] = b"zescore built-in kernels";
pub const NAMES: [&CStr; 2] = [c"heat_step", c"add_one"];

const DEFAULT_TIME: Duration = Duration::from_micros(10);

#[derive(Clone, Copy)]
pub enum Builtin {
    HeatStep,
    AddOne,
    /// A kernel of any other name, which takes the nanoseconds in its first argument, if that is
    /// set.
    Busy,
}

impl Builtin {
    pub fn named(name: &CStr) -> Self {
        match name.to_bytes() {
            b"heat_step" => Self::HeatStep,
            b"add_one" => Self::AddOne,
            _ => Self::Busy,
        }
    }

    pub fn parameters(self) -> Vec<Parameter> {
        match self {
            Self::HeatStep => vec![Pointer, Pointer, Value(4), Value(4)],
            Self::AddOne => vec![Pointer],
            Self::Busy => vec![Value(8)],
        }
    }

    /// Fails if the kernel could not run with these arguments.
    pub fn check(self, arguments: &[Argument]) -> Result {
        let null = |(parameter, argument): (_, &Argument)| {
            parameter == Pointer && argument.address().is_null()
        };
        match self.parameters().into_iter().zip(arguments).position(null) {
            Some(index) => Err(Error::misuse(
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                format!("argument {index} of the kernel is null or not set"),
            )),
            None => Ok(()),
        }
    }

    /// The memory that the kernel reads and writes, each byte once, and its arithmetic.
    pub fn cost(self, arguments: &[Argument]) -> Totals {
        let side = |index: usize| u64::from(arguments[index].number() as u32);
        let moving = |from: usize, to: usize, bytes| {
            Totals::reading(arguments[from].address(), bytes)
                + Totals::writing(arguments[to].address(), bytes)
        };
        match self {
            Self::HeatStep => {
                let inner = side(2).saturating_sub(2) * side(3).saturating_sub(2);
                moving(0, 1, side(2) * side(3) * 8).with(Total::Float, 4 * inner)
            }
            Self::AddOne => moving(0, 0, 4).with(Total::Atomics, 1),
            Self::Busy => Totals::default(),
        }
    }

    pub fn run(self, arguments: &[Argument]) {
        let side = |index: usize| arguments[index].number() as u32 as usize;
        match self {
            Self::HeatStep => heat_step(
                arguments[0].address(),
                arguments[1].address(),
                side(2),
                side(3),
            ),
            Self::AddOne => arguments[0].address().increment(),
            Self::Busy => clock::precise_sleep(match &arguments[0] {
                Argument::Unset => DEFAULT_TIME,
                time => Duration::from_nanos(time.number()),
            }),
        }
    }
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
