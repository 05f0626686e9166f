//! Turns the C arguments of an entry point into checked Rust values.

use super::{Address, Callback};
use crate::driver::driver;
use crate::error::{Error, Result};
use crate::handles::{self, Handle, Object, WithHandle};
use crate::topology::Device;
use level_zero_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;
use std::time::Duration;

/// A parameter of an entry point's body, made from a C argument.
pub trait FromC<C>: Sized {
    /// # Safety
    /// `argument` must be what a program passed to an entry point.
    unsafe fn from_c(argument: C) -> Result<Self>;
}

macro_rules! from_c {
    ($([$($generics:tt)*] $c:ty => $rust:ty, |$argument:ident| $value:expr;)*) => {$(
        impl<$($generics)*> FromC<$c> for $rust {
            unsafe fn from_c($argument: $c) -> Result<Self> {
                $value
            }
        }
    )*};
}

from_c! {
    [] u8 => bool, |switch| Ok(switch != 0);
    [] u32 => u32, |number| Ok(number);
    [] u64 => u64, |number| Ok(number);
    [] usize => usize, |number| Ok(number);
    [] u64 => Duration, |ns| Ok(Duration::from_nanos(ns));
    [] ze_group_count_t => ze_group_count_t, |count| Ok(count);
    [] ze_group_size_t => ze_group_size_t, |size| Ok(size);
    [] ze_ipc_event_pool_handle_t => ze_ipc_event_pool_handle_t, |handle| Ok(handle);
    [] zes_pwr_handle_t => zes_pwr_handle_t, |handle| Ok(handle);
    [] zes_freq_handle_t => zes_freq_handle_t, |handle| Ok(handle);
    [] zes_uuid_t => zes_uuid_t, |uuid| Ok(uuid);

    [T] *const T => In<T>, |pointer| Ok(In(pointer));
    [T] *mut T => In<T>, |pointer| Ok(In(pointer));
    [T] *mut T => Out<T>, |pointer| Ok(Out(pointer));
    [T] *const T => Address, |pointer| Ok(Address(pointer.expose_provenance()));
    [T] *mut T => Address, |pointer| Ok(Address(pointer.expose_provenance()));
    [] *const c_void => Chain, |pointer| Ok(Chain(pointer.cast()));
    [] ze_host_function_callback_t => Callback, |function| {
        Ok(Callback { function: function.ok_or_else(null)?, data: Address(0) })
    };

    [] ze_driver_handle_t => ThisDriver, |handle| match handle.number() {
        handles::DRIVER => Ok(ThisDriver),
        _ => Err(handles::unknown(handle)),
    };
    [] ze_device_handle_t => &'static Device, |handle| driver().device(handle);
    [] ze_device_handle_t => Option<&'static Device>, |handle| {
        (!handle.is_null()).then(|| driver().device(handle)).transpose()
    };
    [T: Object] T::Handle => Arc<T>, |handle| driver().handles.get(handle);
    [T: Object] T::Handle => Option<Arc<T>>, |handle| {
        (handle.number() != 0).then(|| driver().handles.get(handle)).transpose()
    };
    [T: Object] T::Handle => WithHandle<T>, |handle| {
        Ok(WithHandle { handle, object: driver().handles.get(handle)? })
    };
    [T: Object] T::Handle => Destroyed<T>, |handle| driver().handles.remove(handle).map(Destroyed);
}

/// The handle of the one driver.
pub struct ThisDriver;

/// An object whose handle this call has ended.
pub struct Destroyed<T>(pub Arc<T>);

fn null() -> Error {
    Error::refusal(
        ZE_RESULT_ERROR_INVALID_NULL_POINTER,
        "a pointer that is needed is null",
    )
}

/// A pointer that the call reads. It may be null.
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn optional(&self) -> Option<T> {
        // SAFETY: the program promises that the memory is valid.
        unsafe { self.0.as_ref() }.copied()
    }

    pub fn get(&self) -> Result<T> {
        self.optional().ok_or_else(null)
    }

    pub fn slice(&self, count: usize) -> Result<&[T]> {
        match count {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(null()),
            // SAFETY: the program promises that the memory is valid.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// A pointer that is a field of this structure, and so comes under the same promise.
    pub fn field<C, R: FromC<C>>(&self, field: impl FnOnce(T) -> C) -> Result<R> {
        // SAFETY: the program passed the structure.
        unsafe { R::from_c(field(self.get()?)) }
    }

    /// The elements of an array, each converted like an argument.
    pub fn each<R: FromC<T>>(&self, count: u32) -> Result<Vec<R>> {
        // SAFETY: the program passed the array.
        self.slice(count as usize)?
            .iter()
            .map(|&element| unsafe { R::from_c(element) })
            .collect()
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&CStr> {
        self.get()?;
        // SAFETY: the program promises that the memory is valid.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}

/// A pointer that the call writes. It may be null.
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn set(&self, value: T) -> Result {
        self.set_all(&[value])
    }

    pub fn set_optional(&self, value: T) -> Result {
        if self.is_null() {
            Ok(())
        } else {
            self.set(value)
        }
    }

    pub fn set_all(&self, values: &[T]) -> Result {
        if self.is_null() {
            return Err(null());
        }
        // SAFETY: the program promises that the memory is valid.
        unsafe { std::ptr::copy_nonoverlapping(values.as_ptr(), self.0, values.len()) };
        Ok(())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// What the program put there before the call.
    pub fn input(&self) -> In<T> {
        In(self.0)
    }

    /// Fills in a structure of properties. Its type and its chain of extensions stay as they are.
    pub fn describe(&self, properties: T) -> Result {
        let header = Out(self.0.cast::<ze_base_properties_t>());
        let before = header.input().get()?;
        self.set(properties)?;
        header.set(before)
    }

    /// Answers a query for a list: how long it is if `count` is 0, else up to `count` of its items.
    pub fn list(&self, count: Out<u32>, items: &[T]) -> Result {
        self.set_each(count, items, Self::set)
    }

    /// Answers like [`Self::list`], for structures of properties.
    pub fn describe_list(&self, count: Out<u32>, items: &[T]) -> Result {
        self.set_each(count, items, Self::describe)
    }

    /// Answers a query for bytes: their number if there is no buffer, else as many as fit.
    pub fn bytes(&self, size: Out<usize>, bytes: &[T]) -> Result {
        match size.input().get()? {
            room @ 1.. if !self.is_null() => self.set_all(&bytes[..room.min(bytes.len())]),
            _ => size.set(bytes.len()),
        }
    }

    fn set_each(&self, count: Out<u32>, items: &[T], set: fn(&Self, T) -> Result) -> Result {
        let room = count.input().get()? as usize;
        if room == 0 || self.is_null() {
            return count.set(items.len() as u32);
        }
        for (index, &item) in items.iter().take(room).enumerate() {
            set(&Self(self.0.wrapping_add(index)), item)?;
        }
        count.set(items.len().min(room) as u32)
    }
}

impl Out<c_char> {
    /// Answers like [`Self::bytes`], with a null character behind the text.
    pub fn text(&self, size: Out<usize>, text: &[u8]) -> Result {
        self.bytes(
            size,
            &text
                .iter()
                .chain(&[0])
                .map(|&byte| byte as c_char)
                .collect::<Vec<_>>(),
        )
    }
}

/// The extensions behind a structure's `pNext`.
#[derive(Clone, Copy)]
pub struct Chain(*const ze_base_desc_t);

impl Chain {
    /// The extensions of a descriptor.
    pub fn of<T>(structure: &In<T>) -> Self {
        Self(structure.0.cast()).next()
    }

    /// The first extension of a type. `T` must be the structure that `stype` stands for.
    pub fn find<T>(self, stype: ze_structure_type_t) -> Option<In<T>> {
        self.links()
            .find(|link| link.stype() == stype)
            .map(Self::cast)
    }

    /// Fills in the extension of a type, if the program asked for it.
    pub fn describe<T: Copy>(self, stype: ze_structure_type_t, properties: T) -> Result {
        self.find::<T>(stype)
            .map_or(Ok(()), |found| Out(found.0.cast_mut()).describe(properties))
    }

    pub fn links(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |link| Some(link.next()))
            .take_while(|link| !link.0.is_null())
    }

    pub fn stype(self) -> ze_structure_type_t {
        In(self.0).optional().map_or(0, |header| header.stype)
    }

    /// Views the extension as a `T`, which must be the structure that [`Self::stype`] stands for.
    pub fn cast<T>(self) -> In<T> {
        In(self.0.cast())
    }

    fn next(self) -> Self {
        Self(
            In(self.0)
                .optional()
                .map_or(std::ptr::null(), |header| header.pNext.cast()),
        )
    }
}

/// Text as a C array of fixed size.
pub fn c_text<const N: usize>(text: &[u8]) -> [c_char; N] {
    let mut array = [0; N];
    for (to, &byte) in array[..N - 1].iter_mut().zip(text) {
        *to = byte as c_char;
    }
    array
}
