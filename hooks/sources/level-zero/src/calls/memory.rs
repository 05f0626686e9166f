//! Allocations, for the memory metric.

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::event::Note;
use zescore_runtime::device::Allocation;

use super::Arguments;
use super::argument::Pointer;
use super::hook::Hooks;

/// An allocating call's context, device and size.
type AllocationRequest = (ze_context_handle_t, ze_device_handle_t, usize);

pub fn hook(hooks: &mut Hooks) {
    allocates::<ze_mem_alloc_device_params_t>(
        hooks,
        |p| Some((*p.phContext, *p.phDevice, *p.psize)),
        |p| Some(p.ppptr.value()?.addr()),
    );
    allocates::<ze_mem_alloc_shared_params_t>(
        hooks,
        |p| Some((*p.phContext, *p.phDevice, *p.psize)),
        |p| Some(p.ppptr.value()?.addr()),
    );
    allocates::<ze_mem_alloc_host_params_t>(
        hooks,
        |p| Some((*p.phContext, ze_device_handle_t::NULL, *p.psize)),
        |p| Some(p.ppptr.value()?.addr()),
    );
    allocates::<ze_physical_mem_create_params_t>(
        hooks,
        |p| Some((*p.phContext, *p.phDevice, p.pdesc.pointee()?.size)),
        |p| Some(p.pphPhysicalMemory.value()?.0.addr()),
    );

    frees::<ze_mem_free_params_t>(hooks, |p| (*p.phContext, p.pptr.addr()));
    frees::<ze_mem_free_ext_params_t>(hooks, |p| (*p.phContext, p.pptr.addr()));
    frees::<ze_physical_mem_destroy_params_t>(hooks, |p| {
        (*p.phContext, p.phPhysicalMemory.0.addr())
    });
}

fn allocates<A: Arguments>(
    hooks: &mut Hooks,
    request: fn(&A) -> Option<AllocationRequest>,
    address: fn(&A) -> Option<usize>,
) {
    hooks.around(
        move |p, call| {
            let request = request(p).filter(|_| call.ze.records(Classes::MALLOC))?;
            call.note = Note::Allocates(request.2 as u64);
            Some(request)
        },
        move |p, call, (context, device, bytes)| {
            let ze = call.ze;
            if let Some(address) = address(p).filter(|_| call.succeeded()) {
                let allocation = Allocation {
                    address: address as u64,
                    bytes: bytes as u64,
                    device: (!device.is_null()).then(|| ze.device_context(context, device).id),
                    owner: None,
                };
                (ze.context(context).allocations).add(ze.measurement(), allocation);
            }
        },
    );
}

fn frees<A: Arguments>(hooks: &mut Hooks, what: fn(&A) -> (ze_context_handle_t, usize)) {
    hooks.around(
        move |p, call| {
            let (context, address) = what(p);
            let context = call.ze.contexts.get(context)?;
            Some((context.allocations.begin_free(address as u64)?, context))
        },
        |_, call, (allocation, context)| {
            if call.succeeded() {
                call.note = Note::Frees(allocation.bytes);
            }
            (context.allocations).end_free(call.ze.measurement(), allocation, call.succeeded());
        },
    );
}
