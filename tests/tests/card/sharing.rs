//! Two processes that share events and memory.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use zescore_tests::log::Kind;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{Driver, MS, Outcome, US, cases, check_each, on_each, ze, ze_get};

use crate::support::{pairs, sleep};

const TURNS: usize = 50;
/// The first process writes its handles there, before it starts the second.
const HANDLES: &str = "handles";
const HANDLE_BYTES: usize = 64;

type Handle = [std::ffi::c_char; HANDLE_BYTES];

/// Starts this program again, with the descriptors that the handles begin with.
fn start_partner(handles: &[Handle]) -> std::process::Child {
    let handles = handles.iter().map(|handle| handle.map(|byte| byte as u8));
    let handles: Vec<_> = handles.collect();
    for handle in &handles {
        let descriptor = i32::from_ne_bytes(*handle.first_chunk().unwrap());
        // SAFETY: this only lets a child inherit the descriptor.
        assert_eq!(unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) }, 0);
    }
    fs::write(HANDLES, handles.concat()).unwrap();
    // Unlike the arguments, this has the dynamic linker and its options.
    let line = fs::read("/proc/self/cmdline").unwrap();
    let line = line.strip_suffix(&[0]).unwrap();
    let mut words = line.split(|&byte| byte == 0).map(OsStr::from_bytes);
    Command::new(words.next().unwrap())
        .args(words)
        .spawn()
        .unwrap()
}

fn inherited_handles() -> Vec<Handle> {
    let bytes = fs::read(HANDLES).unwrap();
    let handles = bytes.as_chunks::<HANDLE_BYTES>().0.iter();
    handles.map(|handle| handle.map(|byte| byte as _)).collect()
}

/// Who consumes a signal.
#[derive(Clone, Copy, Debug)]
enum Waiter {
    Host,
    List,
}

/// In each turn a process waits for the other's event, resets it, and launches a kernel that signals
/// its own. So each event is reset by the other process as soon as it is signalled.
fn play(gpu: Gpu, name: &str, waiter: Waiter, [own, other]: [Event; 2], serves: bool) {
    let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel(name).lasting(100 * US));
    // An in-order list would skip its waits for an event that it has reset, so another list does both.
    let receiver = gpu.immediate(OUT_OF_ORDER);
    let receive = || match waiter {
        Waiter::Host => {
            other.wait();
            other.reset();
            None
        }
        Waiter::List => {
            let received = gpu.event(Plain);
            receiver.wait_for([other]);
            receiver.reset_event(other);
            receiver.barrier(received);
            Some(received)
        }
    };
    for turn in 0..TURNS {
        let received = if serves && turn == 0 { None } else { receive() };
        list.launch(kernel, own.after(received));
    }
    list.wait();
}

/// The second process also fills memory of the first one's.
fn ping_pong(waiter: Waiter, kind: EventKind) {
    const BYTES: usize = 1 << 16;
    let gpu = Gpu::open();
    if Path::new(HANDLES).exists() {
        let handles = inherited_handles();
        let [ping, pong] = [0, 1].map(|index| {
            let handle = ze_ipc_event_pool_handle_t {
                data: handles[index],
            };
            Event::in_pool(ze_get!(EventPoolOpenIpcHandle(gpu.context, handle)))
        });
        let handle = ze_ipc_mem_handle_t { data: handles[2] };
        let address = ze_get!(MemOpenIpcHandle(gpu.context, gpu.device, handle, 0));
        gpu.synchronous(IN_ORDER)
            .fill(Memory::new(address, BYTES), 7, ());
        // Creating an event resets it, so the first process must not serve earlier.
        fs::write("ready", "").unwrap();
        play(gpu, "pong", waiter, [pong, ping], false);
        ze!(MemCloseIpcHandle(gpu.context, address));
        return;
    }

    let (ping, pong, memory) = (gpu.event(kind), gpu.event(kind), gpu.device_memory(BYTES));
    let pools: [ze_ipc_event_pool_handle_t; 2] =
        [ping, pong].map(|event| ze_get!(EventPoolGetIpcHandle(event.pool)));
    let shared: ze_ipc_mem_handle_t = ze_get!(MemGetIpcHandle(gpu.context, memory.address()));
    let mut partner = start_partner(&[pools[0].data, pools[1].data, shared.data]);
    while !Path::new("ready").exists() {
        assert_eq!(partner.try_wait().unwrap(), None, "the partner has ended");
        sleep(MS);
    }
    play(gpu, "ping", waiter, [ping, pong], true);
    assert!(partner.wait().unwrap().success());
    let copy = gpu.host_memory(BYTES);
    gpu.synchronous(IN_ORDER).copy(copy, memory, ());
    assert_eq!(copy.part(BYTES - 1, 1).read::<u8>(), 7);
}

#[test]
fn two_processes_play_ping_pong_and_lose_no_kernel() {
    let all = pairs([Waiter::Host, Waiter::List], [Ipc, IpcTimestamp]);
    let programs = cases(all, |(waiter, kind)| ping_pong(waiter, kind));
    // The LTS driver leaves the timestamps out of a pool's handle, so the two would hang bare.
    let programs = on_each(Driver::INTELS, programs)
        .filter(|((driver, (_, kind)), _)| (*driver, *kind) != (Driver::Lts, IpcTimestamp));
    check_each(programs, |(_, (_, kind)), program| {
        let program = program.card("SHARED", "card");
        assert_kernels_alternate(&program.bare());
        let measured = program.measure();
        assert_kernels_alternate(&measured.outcome);
        match kind {
            IpcTimestamp => measured.assert_spans_enclose_the_truth(),
            _ => measured.assert_agrees(),
        }
    });
}

#[track_caller]
fn assert_kernels_alternate(outcome: &Outcome) {
    let mut kernels = outcome.log.clone();
    kernels.retain(|entry| entry.kind == Kind::Kernel);
    kernels.sort_by_key(|kernel| kernel.start);
    assert_eq!(kernels.len(), 2 * TURNS);
    for pair in kernels.windows(2) {
        assert!(
            pair[0].pid != pair[1].pid && pair[0].end <= pair[1].start,
            "{pair:?}"
        );
    }
}
