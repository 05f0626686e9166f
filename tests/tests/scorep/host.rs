//! Plays Score-P: loads the plug-in, drives it in Score-P's order, and leaves an experiment.

use std::ffi::{CString, c_char, c_void};
use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::ptr::null;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use crate::archive::{self, Event, REGIONS, Thread};
use crate::support::shared;

#[derive(Clone, Copy, Debug)]
pub enum Timer {
    Tsc,
    /// `clock_gettime` in 8.4.
    MonotonicRaw,
    /// `clock_gettime` in 9.0.
    Monotonic,
    Gettimeofday,
}

impl Timer {
    fn now(self) -> u64 {
        let nanos = |clock| {
            // SAFETY: zeros are a valid time, which is valid for writing.
            let time = unsafe {
                let mut time = std::mem::zeroed();
                libc::clock_gettime(clock, &mut time);
                time
            };
            time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
        };
        match self {
            // SAFETY: every x86-64 processor has this instruction.
            Self::Tsc => unsafe { std::arch::x86_64::_rdtsc() },
            Self::MonotonicRaw => nanos(libc::CLOCK_MONOTONIC_RAW),
            Self::Monotonic => nanos(libc::CLOCK_MONOTONIC),
            Self::Gettimeofday => nanos(libc::CLOCK_REALTIME) / 1000,
        }
    }

    /// The counter's is a guess, which no test depends on.
    fn rate(self) -> u64 {
        match self {
            Self::Gettimeofday => 1_000_000,
            _ => 1_000_000_000,
        }
    }
}

/// Calls the function at a place in one of the plug-in's tables, if there is one.
macro_rules! call {
    ($table:expr, $place:expr, $($argument:expr => $type:ty),*) => {{
        type Function = Option<extern "C" fn($($type),*)>;
        // SAFETY: the interface gives the function at that place these arguments.
        if let Some(function) = unsafe { std::mem::transmute::<usize, Function>($table[$place]) } {
            function($($argument),*);
        }
    }};
}

#[repr(C)]
struct Info([usize; 117]);

pub struct Location {
    number: u32,
    data: AtomicPtr<c_void>,
    events: Mutex<Vec<(u64, Event)>>,
}

pub struct Host {
    timer: Timer,
    info: [usize; 117],
    events: Vec<usize>,
    locations: [Location; 2],
}

static RANK: OnceLock<u32> = OnceLock::new();
static DIRECTORY: OnceLock<CString> = OnceLock::new();

fn callbacks() -> [usize; 51] {
    extern "C" fn directory() -> *const c_char {
        DIRECTORY.get().unwrap().as_ptr()
    }
    extern "C" fn rank() -> u32 {
        *RANK.get().unwrap()
    }
    extern "C" fn zero() -> usize {
        0
    }
    extern "C" fn number(location: &Location) -> u32 {
        location.number
    }
    extern "C" fn set_data(location: &Location, _: usize, data: *mut c_void) {
        location.data.store(data, SeqCst);
    }
    extern "C" fn data(location: &Location, _: usize) -> *mut c_void {
        location.data.load(SeqCst)
    }
    extern "C" fn name(handle: u32) -> *const c_char {
        let name = CString::new(REGIONS[handle as usize - 1]);
        name.unwrap().into_raw()
    }
    let mut table = [zero as *const (); 51];
    table[0] = directory as _;
    table[2] = rank as _;
    (table[16], table[18], table[19]) = (number as _, set_data as _, data as _);
    (table[33], table[34]) = (name as _, name as _);
    table.map(|function| function as usize)
}

/// Runs `program` inside `main` on one rank or two, each with up to two threads.
///
/// The profile is a real one of one rank with one thread. With `PALS_APID` the ranks are a job's.
pub fn run(timer: Timer, ranks: u32, program: impl FnOnce(&Host)) {
    let named = std::env::var_os("SCOREP_EXPERIMENT_DIRECTORY");
    let name = named.clone().unwrap_or("scorep-measurement-tmp".into());
    let directory = std::path::absolute(name).unwrap();
    DIRECTORY.get_or_init(|| CString::new(directory.to_str().unwrap()).unwrap());
    let (mut to_one, mut to_zero) = UnixStream::pair().unwrap();
    // SAFETY: the test's other thread only waits, and holds no lock.
    let rank = u32::from(ranks == 2 && unsafe { libc::fork() } == 0);
    RANK.get_or_init(|| rank);
    if std::env::var_os("PALS_APID").is_some() {
        // SAFETY: the test's other thread only waits.
        unsafe { std::env::set_var("PALS_RANKID", rank.to_string()) };
    }

    let host = Host::load(timer);
    if rank == 0 {
        fs::create_dir(&directory).expect("the name is free");
        to_one.write_all(&[0]).unwrap();
    } else {
        to_zero.read_exact(&mut [0]).unwrap();
    }
    let mut threads = host.measure(rank, program);
    if rank == 1 {
        serde_json::to_writer(to_zero, &threads).unwrap();
        std::process::exit(0);
    }
    if ranks == 2 {
        drop(to_zero);
        let mut others = serde_json::Deserializer::from_reader(to_one).into_iter::<Vec<Thread>>();
        threads.extend(others.next().unwrap().unwrap());
        // SAFETY: the status is not asked for.
        unsafe { libc::wait(std::ptr::null_mut()) };
    }

    let is = |name, value: &str| std::env::var(name).is_ok_and(|set| set == value);
    if is("SCOREP_ENABLE_TRACING", "true") {
        archive::write(&directory, timer.rate(), &threads);
    }
    if !is("SCOREP_ENABLE_PROFILING", "false") {
        let profile = fs::read(shared().unwrap().join("cubex/call-tree-test.cubex"));
        fs::write(directory.join("profile.cubex"), profile.unwrap()).unwrap();
    }
    if named.is_none() {
        let name = PathBuf::from(format!("scorep-{}", timer.now()));
        fs::rename(directory, name).unwrap();
    }
}

impl Host {
    fn load(timer: Timer) -> Self {
        let plugins = std::env::var("SCOREP_SUBSTRATE_PLUGINS").unwrap();
        let name = plugins.rsplit(',').next().unwrap();
        // SAFETY: the function has this type, and its library stays loaded.
        let Info(info) = unsafe {
            let library = libloading::Library::new(format!("libscorep_substrate_{name}.so"));
            let symbol = format!("SCOREP_SubstratePlugin_{name}_get_info");
            let library = Box::leak(Box::new(library.unwrap()));
            library
                .get::<extern "C" fn() -> Info>(symbol.as_bytes())
                .unwrap()()
        };
        assert_eq!(info[0] as u32, 3, "the interface's version");
        let table = Box::leak(Box::new(callbacks()));
        call!(info, 1,);
        call!(info, 15, table => &[usize; 51], size_of_val(table) => usize);

        // SAFETY: the function has this type, and gives a table of the length that it returns.
        let events = unsafe {
            let get: extern "C" fn(u32, &mut *const usize) -> u32 = std::mem::transmute(info[14]);
            let mut events = null();
            let count = get(0, &mut events);
            std::slice::from_raw_parts(events, count as usize).to_vec()
        };
        call!(info, 2, 0 => usize);
        let locations = [0, 1].map(|number| Location {
            number,
            data: AtomicPtr::default(),
            events: Mutex::default(),
        });
        Self {
            timer,
            info,
            events,
            locations,
        }
    }

    fn measure(&self, rank: u32, program: impl FnOnce(&Self)) -> Vec<Thread> {
        let master = self.master();
        call!(self.info, 6, master => &Location, None => Option<&Location>, 0 => u32);
        call!(self.events, 63, master => &Location, self.note(master, Event::Begin) => u64);
        call!(self.info, 3,);
        self.region(master, "main", || program(self));
        self.note(master, Event::End);
        call!(self.info, 7, master => &Location, None => Option<&Location>);
        call!(self.info, 9,);
        let threads = self.locations.iter().map(|location| Thread {
            rank,
            number: location.number,
            pid: std::process::id(),
            events: location.events.lock().unwrap().clone(),
        });
        threads.collect()
    }

    pub fn master(&self) -> &Location {
        &self.locations[0]
    }

    pub fn region(&self, at: &Location, name: &str, body: impl FnOnce()) {
        let id = REGIONS.iter().position(|known| *known == name).unwrap() as u32;
        let event = |place, event| {
            let time = self.note(at, event);
            call!(self.events, place, at => &Location, time => u64, id + 1 => u32, 0 => usize);
        };
        event(4, Event::Enter(id));
        body();
        event(5, Event::Leave(id));
    }

    /// Runs `body` on a team of two.
    pub fn parallel(&self, body: impl Fn(&Location) + Sync) {
        let [master, worker] = &self.locations;
        call!(self.events, 47, master => &Location, 0 => u64, 0 => u32, 2 => u32, 7 => u32);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                call!(self.info, 6, worker => &Location, master => &Location, 7 => u32);
                body(worker);
                call!(self.info, 7, worker => &Location, master => &Location);
            });
            body(master);
        });
        call!(self.events, 48, master => &Location);
    }

    /// Runs `body` while recording is off.
    pub fn unrecorded(&self, body: impl FnOnce()) {
        call!(self.events, 1, self.master() => &Location);
        body();
        call!(self.events, 0, self.master() => &Location);
    }

    fn note(&self, location: &Location, event: Event) -> u64 {
        let time = self.timer.now();
        location.events.lock().unwrap().push((time, event));
        time
    }
}
