//! The few OpenCL functions that are needed, looked up in a library at run time.

use libloading::Library;
use std::ffi::{c_char, c_void};
use std::path::Path;

/// Any OpenCL object. All calls but those that set a kernel's arguments are thread-safe.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Id(usize);

pub type Status = i32;
/// An optional callback, list of properties or event: always null here.
type Unused = usize;

pub const DEVICE_TYPE_CPU: u64 = 2;
pub const DEVICE_IL_VERSION: u32 = 0x105b;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: u32 = 0x2033;

/// `clGetDeviceGlobalVariablePointerINTEL`.
pub type GlobalPointer =
    unsafe extern "C" fn(Id, Id, *const c_char, *mut usize, *mut *mut c_void) -> Status;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            /// Opens the library, which is never closed.
            pub fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: the library is an OpenCL runtime, which has these signatures.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(Library::new(path)?);
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Id, *mut u32) -> Status;
    clGetDeviceIDs(Id, u64, u32, *mut Id, *mut u32) -> Status;
    clGetDeviceInfo(Id, u32, usize, *mut u8, *mut usize) -> Status;
    clGetExtensionFunctionAddressForPlatform(Id, *const c_char) -> *mut c_void;
    clCreateContext(Unused, u32, *const Id, Unused, Unused, *mut Status) -> Id;
    clCreateCommandQueueWithProperties(Id, Id, Unused, *mut Status) -> Id;
    clCreateProgramWithIL(Id, *const u8, usize, *mut Status) -> Id;
    clBuildProgram(Id, u32, *const Id, *const c_char, Unused, Unused) -> Status;
    clCompileProgram(
        Id, u32, *const Id, *const c_char, u32, Unused, Unused, Unused, Unused
    ) -> Status;
    clLinkProgram(
        Id, u32, *const Id, *const c_char, u32, *const Id, Unused, Unused, *mut Status
    ) -> Id;
    clGetProgramBuildInfo(Id, Id, u32, usize, *mut u8, *mut usize) -> Status;
    clReleaseProgram(Id) -> Status;
    clCreateKernel(Id, *const c_char, *mut Status) -> Id;
    clGetKernelSubGroupInfo(
        Id, Id, u32, usize, *const usize, usize, *mut usize, *mut usize
    ) -> Status;
    clReleaseKernel(Id) -> Status;
    clSetKernelArg(Id, u32, usize, *const u8) -> Status;
    clSetKernelArgSVMPointer(Id, u32, *const c_void) -> Status;
    clEnqueueNDRangeKernel(
        Id, Id, u32, *const usize, *const usize, *const usize, u32, Unused, Unused
    ) -> Status;
    clFinish(Id) -> Status;
}

pub fn check(status: Status, call: &str) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(format!("OpenCL's {call} gave error {status}")),
    }
}

/// Runs a call that returns an object and reports through its last parameter.
pub fn create(call: &str, run: impl FnOnce(*mut Status) -> Id) -> Result<Id, String> {
    let mut status = 0;
    let id = run(&mut status);
    check(status, call).map(|()| id)
}

/// Runs a query for text twice: for its size, and for the text.
pub fn text(query: impl Fn(usize, *mut u8, *mut usize) -> Status) -> String {
    let mut size = 0;
    query(0, std::ptr::null_mut(), &mut size);
    let mut bytes = vec![0; size];
    query(size, bytes.as_mut_ptr(), std::ptr::null_mut());
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .into()
}
