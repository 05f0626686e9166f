//! One call of the program's, from its Enter to its Leave.
//!
//! Only a thread's outermost call is a region. A Fortran binding converts its arguments and calls the
//! function of the same name in C, and that inner call is followed for the records.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::{LazyLock, OnceLock};

use zescore_adapter::definitions::{Region, Role};
use zescore_adapter::event::Note;
use zescore_adapter::record::RegionRef;
use zescore_mpi_setup::{ENABLE_GROUPS, SETUP, group};
use zescore_runtime::symbols::Address;
use zescore_runtime::{PerProcess, Session, functions, is_inside, light_shield, shield};

use crate::action::Action;
use crate::arguments::{Arguments, Returned, Words};
use crate::clock::Starting;
use crate::function::{Binding, FUNCTIONS, Function};
use crate::library::MpiLibrary;
use crate::messages::Followed;
use crate::world::World;

/// `zescore run` has refused a bad value. Without it, the user is told at `MPI_Init`.
static GROUPS: LazyLock<u32> = LazyLock::new(|| zescore_mpi_setup::groups().unwrap_or(0));

/// One function in one binding.
#[derive(Clone, Copy)]
pub struct Callee {
    index: usize,
    binding: Binding,
    action: Option<Action>,
    /// Whether the function's groups are enabled.
    is_recorded: bool,
    /// Whether a call is recorded only if it finds something.
    is_poll: bool,
    /// `MPI_Finalize` runs the program's callbacks, whose calls are regions of their own.
    calls_the_program: bool,
    /// The position of `ierror`, for a function in Fortran.
    error_argument: Option<u8>,
}

/// A thread's outermost call.
#[derive(Clone, Copy)]
struct Outermost {
    /// Where the call's frame lies. A later call from no deeper in the stack shows that an error
    /// handler has left this one by an exception or a `longjmp`.
    frame: usize,
    region: Option<RegionRef>,
    /// The [stem](Function::stem) of a call in Fortran that has yet to reach C.
    awaited: Option<&'static str>,
}

thread_local! {
    static OUTERMOST: Cell<Option<Outermost>> = const { Cell::new(None) };
}

impl Callee {
    /// Gives `None` if calls of the function need not come to us.
    pub fn of(index: usize, binding: Binding) -> Option<Self> {
        let action = Action::of(&FUNCTIONS[index]);
        let callee = Self {
            index,
            binding,
            action,
            is_recorded: FUNCTIONS[index].groups & !*GROUPS == 0,
            is_poll: action.is_some_and(Action::may_poll) && *GROUPS & group::POLLING == 0,
            calls_the_program: binding == Binding::C && FUNCTIONS[index].name == "MPI_Finalize",
            error_argument: (FUNCTIONS[index].fortran_error_argument())
                .filter(|_| binding == Binding::Fortran)
                .map(|at| at as u8),
        };
        (binding != Binding::Profiling || action.is_some()).then_some(callee)
    }

    fn function(&self) -> &'static Function {
        &FUNCTIONS[self.index]
    }

    /// Whether anything is to be done at a call. One in Fortran has to hide what it calls in C.
    pub fn matters(&self) -> bool {
        self.is_recorded
            || self.binding == Binding::Fortran
            || self.action.is_some_and(Action::is_always_followed)
    }

    /// Makes the call by way of `next`.
    ///
    /// # Safety
    /// `next` is this function, and `words` are the arguments of the program's call.
    #[inline(always)]
    pub unsafe fn call(&self, next: Address, words: &mut Words) -> Returned {
        let frame = std::ptr::from_mut(words).addr();
        // SAFETY: the reference is to this thread's cell, and does not leave this function.
        let outermost = unsafe { &*OUTERMOST.with(std::ptr::from_ref) };
        let outer = outermost.get();
        if let Some(outer) = outer.filter(|it| frame < it.frame) {
            if self.binding == Binding::Fortran || outer.awaited != Some(self.function().stem()) {
                // SAFETY: the caller's promise.
                return unsafe { words.pass_to(next) };
            }
            let awaited = None;
            outermost.set(Some(Outermost { awaited, ..outer }));
            // SAFETY: the caller's promise.
            return unsafe { self.follow(next, words, &mut None) };
        }
        if self.binding == Binding::Profiling {
            // SAFETY: the caller's promise.
            return unsafe { words.pass_to(next) };
        }

        let mut region = self.enter(outer.and_then(|abandoned| abandoned.region));
        if self.action == Some(Action::Abort) {
            shield(|| Session::running().map(|it| it.expect_kill("MPI_Abort")));
        }
        let awaited = (self.binding == Binding::Fortran).then(|| self.function().stem());
        let own = Outermost {
            frame,
            region,
            awaited,
        };
        outermost.set(Some(own).filter(|_| !self.calls_the_program));
        // SAFETY: the caller's promise.
        let returned = unsafe {
            match self.action {
                Some(Action::Init) => init(next, words),
                _ if awaited.is_some() => words.pass_to(next),
                _ => self.follow(next, words, &mut region),
            }
        };
        outermost.set(None);
        if let Some(region) = region {
            // SAFETY: the caller's promise.
            match unsafe { self.error(&returned, words) } {
                None => {
                    _ = light_shield(|| {
                        Session::if_on_thread(|_, it| it.leave_call(region, Note::None))
                    })
                }
                Some(code) => leave_with_error(region, code),
            }
        }
        returned
    }

    #[inline(always)]
    fn enter(&self, abandoned: Option<RegionRef>) -> Option<RegionRef> {
        if matches!(
            self.action,
            Some(Action::Init | Action::SessionInit | Action::Spawn)
        ) {
            shield(|| begin_session(self.action == Some(Action::Spawn)));
        }
        light_shield(|| {
            let session = Session::running()?;
            let region = self.is_recorded.then(|| self.region(session));
            if let Some(abandoned) = abandoned {
                session.on_thread(|thread| thread.leave_region(abandoned.id));
            }
            match self.is_poll {
                true => session.on_thread(|thread| region.map(|it| thread.enter_deferred(it)))?,
                false => functions::enter(session, region?, Note::None),
            }
            region
        })?
    }

    /// The code of a call that has failed. Some functions give none, and `mpi_f08` gives one only
    /// if the program passes `ierror`.
    ///
    /// # Safety
    /// `words` are the arguments of the call, which has returned.
    #[inline(always)]
    unsafe fn error(&self, returned: &Returned, words: &Words) -> Option<c_int> {
        if let Some(at) = self.error_argument {
            // SAFETY: MPI has just written there, unless the pointer is null.
            let code = unsafe { (words.0[usize::from(at)] as *const c_int).as_ref() };
            return code.copied().filter(|&code| code != 0);
        }
        let has_failed =
            !returned.is_success() && self.binding == Binding::C && self.function().returns_code();
        has_failed.then(|| returned.code())
    }

    /// As in Score-P, no filter applies to MPI, since the records of messages need their calls.
    #[inline]
    fn region(&self, session: &Session) -> RegionRef {
        static REGIONS: PerProcess<Box<[OnceLock<RegionRef>]>> = PerProcess::new();
        let regions = REGIONS.get_or_init(|| vec![OnceLock::new(); FUNCTIONS.len()].into());
        *regions[self.index].get_or_init(|| {
            let Function { name, pattern, .. } = self.function();
            let region = Region::new(name, Role::Communication(*pattern));
            session.measurement.region(region.of(&SETUP.api(), "API"))
        })
    }

    /// Makes a call in C, with the records of its action. A receive also takes its `region` and
    /// leaves it, which spares the answer to its message a reading of the timer.
    #[inline(always)]
    unsafe fn follow(
        &self,
        next: Address,
        words: &mut Words,
        region: &mut Option<RegionRef>,
    ) -> Returned {
        let Some((action, world)) = self.action.zip(World::get()).filter(|_| !is_inside()) else {
            // SAFETY: the caller's promise.
            return unsafe { words.pass_to(next) };
        };
        // SAFETY: the caller's promise.
        let arguments = unsafe { Arguments::new(words, self.function(), &world.mpi.constants) };
        let mut followed = Followed::new(world, action, self.is_recorded, arguments);
        let has_begun = light_shield(
            #[inline(always)]
            || followed.before(),
        )
        .is_some();
        // SAFETY: the caller's promise. The only changed argument points to statuses of ours.
        let returned = unsafe { followed.arguments.words.pass_to(next) };
        if has_begun {
            light_shield(
                #[inline(always)]
                || followed.after(returned.is_success(), region),
            );
        }
        returned
    }
}

/// Names an error by its class, since MPICH gives each occurrence a code of its own.
#[cold]
#[inline(never)]
fn leave_with_error(region: RegionRef, code: c_int) {
    light_shield(|| {
        let name = World::get().and_then(|world| world.mpi.error_name(code));
        let name = name.unwrap_or_else(|| "MPI error".to_owned());
        Session::if_on_thread(|session, it| {
            it.leave_call(region, session.measurement.failure(&name))
        })
    });
}

/// Begins the measurement. Spawned workers are measured only if their launcher runs under zescore,
/// so the results have to know of them.
#[cold]
fn begin_session(is_spawn: bool) {
    let Some(session) = (*GROUPS != 0 || is_spawn).then(Session::get).flatten() else {
        return;
    };
    if is_spawn {
        session.measurement.note_spawn();
    }
}

/// # Safety
/// As for [`Callee::call`].
#[cold]
unsafe fn init(next: Address, words: &Words) -> Returned {
    let mpi = shield(|| MpiLibrary::at(MpiLibrary::behind(next)?)).flatten();
    let is_first = !mpi.is_some_and(|mpi| mpi.is_initialized());
    let starting = shield(|| is_first.then(|| Starting::announce(mpi))?).flatten();
    // This is outside the shield, since a GPU-aware MPI starts Level Zero here.
    // SAFETY: the caller's promise.
    let returned = unsafe { words.pass_to(next) };
    shield(|| {
        starting.into_iter().for_each(Starting::join);
        let session = Session::running()?;
        match (zescore_mpi_setup::groups(), mpi) {
            (Err(error), _) => session
                .measurement
                .notice(&format!("MPI was not recorded: {error}")),
            (_, None) => session.measurement.notice(
                "MPI's messages were not recorded: it has neither Open MPI's ABI nor MPICH's",
            ),
            _ => {}
        }
        let groups = std::env::var(ENABLE_GROUPS).unwrap_or_else(|_| "default".to_owned());
        session.note_setting(ENABLE_GROUPS, &groups);
        World::begin(session, mpi?)
    });
    returned
}
