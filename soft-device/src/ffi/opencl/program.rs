//! OpenCL's programs and kernels.

use super::api::{self, Id, check, create};
use super::runtime::{self, Runtime};
use crate::ffi::Address;
use crate::lock::Lock;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::Once;

pub struct Program(Id);

impl Program {
    /// Builds one SPIR-V module, or links several.
    pub fn build(modules: &[Vec<u8>]) -> Result<Self, String> {
        static FIRST_BUILD: Once = Once::new();
        let parts = modules
            .iter()
            .map(|module| Self::load(module))
            .collect::<Result<Vec<_>, _>>()?;
        let program = match <[Self; 1]>::try_from(parts) {
            // SAFETY: the program is alive, and no device list stands for the context's device.
            Ok([only]) => only
                .step("clBuildProgram", |cl| unsafe {
                    (cl.api.clBuildProgram)(only.0, 0, null(), null(), 0, 0)
                })
                .map(|()| only),
            Err(parts) => Self::link(&parts),
        };
        FIRST_BUILD.call_once(runtime::guard_exit);
        program
    }

    fn load(spirv: &[u8]) -> Result<Self, String> {
        runtime::with(|cl| {
            // SAFETY: the pointer and the length are those of a slice.
            create("clCreateProgramWithIL", |status| unsafe {
                (cl.api.clCreateProgramWithIL)(cl.context, spirv.as_ptr(), spirv.len(), status)
            })
        })
        .map(Self)
    }

    fn link(parts: &[Self]) -> Result<Self, String> {
        for part in parts {
            // SAFETY: the program is alive, and all lists are empty.
            part.step("clCompileProgram", |cl| unsafe {
                (cl.api.clCompileProgram)(part.0, 0, null(), null(), 0, 0, 0, 0, 0)
            })?;
        }
        let ids: Vec<Id> = parts.iter().map(|part| part.0).collect();
        let (count, mut status) = (ids.len() as u32, 0);
        let linked = runtime::with(|cl| {
            // SAFETY: the programs are alive, and the count is theirs.
            Ok(unsafe {
                (cl.api.clLinkProgram)(
                    cl.context,
                    0,
                    null(),
                    null(),
                    count,
                    ids.as_ptr(),
                    0,
                    0,
                    &mut status,
                )
            })
        });
        // A link that fails still gives a program, for the sake of its log.
        let linked = Self(linked?);
        linked.step("clLinkProgram", |_| status).map(|()| linked)
    }

    /// Runs a step of the build. A failure comes with the compiler's log.
    fn step(&self, call: &str, run: impl FnOnce(&Runtime) -> api::Status) -> Result<(), String> {
        runtime::with(|cl| {
            check(run(cl), call).map_err(|reason| {
                // SAFETY: `text` passes a buffer with its size.
                let log = api::text(|size, text, needed| unsafe {
                    (cl.api.clGetProgramBuildInfo)(
                        self.0,
                        cl.device,
                        api::PROGRAM_BUILD_LOG,
                        size,
                        text,
                        needed,
                    )
                });
                format!("{reason}\n{log}")
            })
        })
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel, String> {
        let id = runtime::with(|cl| {
            // SAFETY: the program is alive, and the name ends with a null character.
            create("clCreateKernel", |status| unsafe {
                (cl.api.clCreateKernel)(self.0, name.as_ptr(), status)
            })
        })?;
        Ok(Kernel(Lock::new(id)))
    }

    /// The address and size of a variable at program scope.
    pub fn global(&self, name: &CStr) -> Result<(Address, usize), String> {
        const CALL: &CStr = c"clGetDeviceGlobalVariablePointerINTEL";
        runtime::with(|cl| {
            // SAFETY: the extension function of that name has this signature, or is null.
            let function = unsafe {
                let address =
                    (cl.api.clGetExtensionFunctionAddressForPlatform)(cl.platform, CALL.as_ptr());
                std::mem::transmute::<*mut c_void, Option<api::GlobalPointer>>(address)
            };
            let function = function.ok_or("the OpenCL runtime cannot look up variables")?;
            let (mut size, mut pointer) = (0, null_mut());
            // SAFETY: the program is alive, and the results are writable.
            let status =
                unsafe { function(cl.device, self.0, name.as_ptr(), &mut size, &mut pointer) };
            check(status, &CALL.to_string_lossy())?;
            Ok((Address(pointer.expose_provenance()), size))
        })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this reference is ours. A runtime that is gone has nothing to release.
        let _ = runtime::with(|cl| Ok(unsafe { (cl.api.clReleaseProgram)(self.0) }));
    }
}

/// A kernel, which is locked from the setting of its arguments until they have been enqueued.
pub struct Kernel(Lock<Id>);

pub enum ArgumentValue {
    Pointer(Address),
    Local(usize),
    Bytes(Vec<u8>),
}

/// The work items of a launch.
pub struct NdRange {
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: [usize; 3],
}

impl Kernel {
    /// Runs the kernel to its end.
    pub fn run(&self, arguments: &[ArgumentValue], range: &NdRange) -> Result<(), String> {
        static FIRST_RUN: Once = Once::new();
        runtime::with(|cl| {
            let idle = cl.idle_queues.lock().pop();
            let queue = match idle {
                Some(queue) => queue,
                // SAFETY: the context and the device are the runtime's.
                None => create("clCreateCommandQueue", |status| unsafe {
                    (cl.api.clCreateCommandQueueWithProperties)(cl.context, cl.device, 0, status)
                })?,
            };
            let enqueued = self.enqueue(cl, queue, arguments, range);
            // SAFETY: the queue is alive.
            let finished = check(unsafe { (cl.api.clFinish)(queue) }, "clFinish");
            cl.idle_queues.lock().push(queue);
            FIRST_RUN.call_once(runtime::guard_exit);
            enqueued.and(finished)
        })
    }

    fn enqueue(
        &self,
        cl: &Runtime,
        queue: Id,
        arguments: &[ArgumentValue],
        range: &NdRange,
    ) -> Result<(), String> {
        let kernel = self.0.lock();
        for (index, argument) in (0..).zip(arguments) {
            // SAFETY: the kernel is locked, and a value's size is its own.
            let status = unsafe {
                match argument {
                    ArgumentValue::Pointer(address) => {
                        (cl.api.clSetKernelArgSVMPointer)(*kernel, index, address.pointer())
                    }
                    ArgumentValue::Local(size) => {
                        (cl.api.clSetKernelArg)(*kernel, index, *size, null())
                    }
                    ArgumentValue::Bytes(bytes) => {
                        (cl.api.clSetKernelArg)(*kernel, index, bytes.len(), bytes.as_ptr())
                    }
                }
            };
            check(status, "clSetKernelArg")
                .map_err(|reason| format!("{reason} for argument {index}"))?;
        }
        let [offset, global, local] =
            [&range.offset, &range.global, &range.local].map(|sizes| sizes.as_ptr());
        // SAFETY: each array has three elements, and the program vouches for the kernel's pointers.
        let status = unsafe {
            (cl.api.clEnqueueNDRangeKernel)(queue, *kernel, 3, offset, global, local, 0, 0, 0)
        };
        check(status, "clEnqueueNDRangeKernel")
    }

    /// The size of the sub-groups in a group of so many items.
    pub fn subgroup_size(&self, items: usize) -> Result<usize, String> {
        const WORD: usize = size_of::<usize>();
        runtime::with(|cl| {
            let (query, mut size) = (api::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 0);
            // SAFETY: the input and the result are one word each.
            let status = unsafe {
                (cl.api.clGetKernelSubGroupInfo)(
                    *self.0.lock(),
                    cl.device,
                    query,
                    WORD,
                    &items,
                    WORD,
                    &mut size,
                    null_mut(),
                )
            };
            check(status, "clGetKernelSubGroupInfo").map(|()| size)
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: this reference is ours. A runtime that is gone has nothing to release.
        let _ = runtime::with(|cl| Ok(unsafe { (cl.api.clReleaseKernel)(*self.0.lock()) }));
    }
}
