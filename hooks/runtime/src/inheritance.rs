//! Keeps a child in the measurement when its parent has changed or cleared the environment.
//!
//! An `exec` may come after a `vfork` or in a signal handler, so nothing on its way allocates.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use zescore_adapter::config::{DIRECTORY, VARIABLES};
use zescore_adapter::launcher;
use zescore_experiment::RunId;

use crate::environment::{Environment, current_environment, entries, own_path, set_variable};
use crate::{is_inside, shield, sources};

const PRELOAD: &[u8] = b"LD_PRELOAD=";
const LIBRARY: &[u8] = b"libzescore.so";
const SOFT_DEVICE: &[u8] = b"libzescore_soft_device.so";

/// These variables say which run a process belongs to.
const IDENTITY: [&str; 3] = [
    RunId::VARIABLE,
    RunId::DIRECTORY_VARIABLE,
    RunId::LAUNCHER_VARIABLE,
];

static INHERITANCE: OnceLock<Inheritance> = OnceLock::new();

/// What this process was started with.
struct Inheritance {
    /// Our entry in `LD_PRELOAD`.
    library: Vec<u8>,
    /// The variables that make a process a part of this run, each as `NAME=value`. Those of
    /// its [identity](IDENTITY) come first.
    variables: Vec<CString>,
}

impl Inheritance {
    /// The variables that belong into an environment which has this `run`. The settings of a
    /// process that is still in a run are its parent's business.
    fn required_with(&self, run: Option<&CStr>) -> &[CString] {
        let identity = &self.variables[..self.variables.partition_point(|it| is_identity(it))];
        match run {
            None => &self.variables,
            Some(run) if identity.iter().any(|it| **it == *run) => identity,
            Some(_) => &[],
        }
    }
}

fn is_identity(entry: &CStr) -> bool {
    IDENTITY.iter().any(|it| it.as_bytes() == name_of(entry))
}

/// The run's variables, and our entry in `LD_PRELOAD`, as far as an environment lacks them.
pub(crate) struct MissingVariables<'a> {
    environment: Environment,
    /// This is the value of `LD_PRELOAD`, if our library is not in it.
    preload: Option<&'a [u8]>,
    library: &'static [u8],
    variables: &'static [CString],
}

/// Notes the present environment. A program that is only linked to us passes nothing on.
pub fn note_inheritance() {
    let preload = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let Some(entry) = our_entry(preload.as_bytes()) else {
        return;
    };
    // An entry without a slash is found by the search path, because the library's own path has a
    // blank.
    let is_searched = !entry.contains(&b'/');
    let is_of_the_run = |name: &OsStr, value: &OsStr| match name.to_str().unwrap_or_default() {
        "LD_LIBRARY_PATH" => is_searched,
        DIRECTORY => false,
        name => {
            let of_sources = sources().iter().flat_map(|it| it.setup.variables);
            name.starts_with("ZESCORE_")
                || VARIABLES.iter().any(|it| it.name == name)
                || of_sources.map(|it| it.name).any(|it| it == name)
                || value.as_bytes().ends_with(SOFT_DEVICE)
        }
    };
    let variables = std::env::vars_os()
        .filter(|(name, value)| is_of_the_run(name, value))
        .filter_map(|(name, value)| {
            CString::new([name, value].join(OsStr::new("=")).as_bytes()).ok()
        });
    let mut variables: Vec<_> = variables.collect();
    variables.sort_by_key(|it| !is_identity(it));
    let path = own_path().filter(|_| !is_searched);
    INHERITANCE.get_or_init(|| Inheritance {
        library: path
            .map_or(entry, |it| it.as_os_str().as_bytes())
            .to_owned(),
        variables,
    });
}

/// Puts the run's variables back if the program has cleared its own environment.
pub(crate) fn restore() {
    // SAFETY: the environment is valid, and what it lacks is ours.
    let missing: Vec<_> = unsafe { MissingVariables::find(current_environment()) }
        .map_or_else(Vec::new, |missing_variables| {
            missing_variables.missing().map(CStr::to_owned).collect()
        });
    for entry in &missing {
        let (name, value) = entry.to_bytes().split_at(name_of(entry).len());
        set_variable(
            &String::from_utf8_lossy(name),
            OsStr::from_bytes(&value[1..]),
        );
    }
}

fn our_entry(preload: &[u8]) -> Option<&[u8]> {
    let mut entries = preload.split(|byte| b": ".contains(byte));
    entries.find(|entry| entry.ends_with(LIBRARY))
}

fn name_of(entry: &CStr) -> &[u8] {
    let mut parts = entry.to_bytes().split(|&byte| byte == b'=');
    parts.next().unwrap_or_default()
}

impl MissingVariables<'_> {
    /// Compares `environment` with the run's. Gives `None` if nothing is missing, or if the child
    /// is a helper of ours.
    ///
    /// # Safety
    /// `environment` is valid, and stays so.
    pub unsafe fn of(environment: Environment) -> Option<Self> {
        // SAFETY: the caller's promise.
        (!is_inside()).then(|| unsafe { Self::find(environment) })?
    }

    unsafe fn find(environment: Environment) -> Option<Self> {
        let ours = INHERITANCE.get()?;
        // SAFETY: the caller's promise.
        let all = || unsafe { entries(environment) };
        // The dynamic linker takes the last `LD_PRELOAD`.
        let preload = all().filter_map(|it| it.to_bytes().strip_prefix(PRELOAD));
        let preload = preload.last().unwrap_or_default();
        let is_usable = |entry: &[u8]| entry == LIBRARY || entry.starts_with(b"/");
        let run = all().find(|it| name_of(it) == RunId::VARIABLE.as_bytes());
        let missing_variables = Self {
            environment,
            preload: (!our_entry(preload).is_some_and(is_usable)).then_some(preload),
            library: &ours.library,
            variables: ours.required_with(run),
        };
        let is_any_missing =
            missing_variables.preload.is_some() || missing_variables.missing().next().is_some();
        is_any_missing.then_some(missing_variables)
    }

    /// Calls `start` with a copy of the environment that has the missing entries. The copy lies on
    /// the stack, which may be a small one of a thread or a signal handler, so it takes little more
    /// than it needs.
    pub fn with_restored<R>(&self, start: impl FnOnce(Environment) -> R) -> R {
        let entries = self.given().count() + self.missing().count() + 2;
        match entries.max(self.new_preload().count() / 4 + 1) {
            ..=64 => self.with_restored_in::<64, R>(start),
            65..=256 => self.with_restored_in::<256, R>(start),
            257..=1024 => self.with_restored_in::<1024, R>(start),
            1025..=4096 => self.with_restored_in::<4096, R>(start),
            _ => {
                const CAUSE: &str = "its environment was too large to add libzescore.so to";
                let child = || format!("a child of {}", launcher::describe_process());
                shield(|| launcher::report_unmeasured(&child(), CAUSE));
                start(self.environment)
            }
        }
    }

    /// Does the work of [`Self::with_restored`] with room for `SIZE` entries, and for four times as
    /// many bytes of `LD_PRELOAD`.
    #[inline(never)]
    fn with_restored_in<const SIZE: usize, R>(&self, start: impl FnOnce(Environment) -> R) -> R {
        let mut preload = [[0; 4]; SIZE];
        let preload = preload.as_flattened_mut();
        (preload.iter_mut().zip(self.new_preload())).for_each(|(to, from)| *to = from);
        let is_replaced = |it: &&CStr| self.preload.is_some() && it.to_bytes().starts_with(PRELOAD);
        let kept = self.given().filter(|it| !is_replaced(it));
        let all = (kept.chain(self.missing()).map(CStr::as_ptr))
            .chain(self.preload.map(|_| preload.as_ptr().cast()))
            .chain([std::ptr::null()]);
        let mut restored = [MaybeUninit::<*const c_char>::uninit(); SIZE];
        (restored.iter_mut().zip(all)).for_each(|(to, from)| _ = to.write(from));
        start(restored.as_ptr().cast())
    }

    /// A shell command that sets what is missing, and then runs `command`.
    pub fn prefix_command(&self, command: &CStr) -> Option<CString> {
        let preload: Vec<u8> = self.new_preload().collect();
        let settings = (self.missing().map(CStr::to_bytes)).chain(self.preload.map(|_| &*preload));
        let mut text = b"export".to_vec();
        for setting in settings {
            let parts: Vec<_> = setting.split(|&byte| byte == b'\'').collect();
            text.extend([b" '", &*parts.join(&br"'\''"[..]), b"'"].concat());
        }
        CString::new([&text, &b"; "[..], command.to_bytes()].concat()).ok()
    }

    fn given(&self) -> impl Iterator<Item = &CStr> {
        // SAFETY: whoever has made this has promised that the environment stays valid.
        unsafe { entries(self.environment) }
    }

    fn missing(&self) -> impl Iterator<Item = &CStr> {
        let is_missing = |ours: &&CStr| self.given().all(|it| name_of(it) != name_of(ours));
        self.variables
            .iter()
            .map(CString::as_c_str)
            .filter(is_missing)
    }

    /// Gives the new `LD_PRELOAD` entry. Our library comes last, so that the libraries which the
    /// parent has asked for are as it wanted them.
    fn new_preload(&self) -> impl Iterator<Item = u8> {
        let others = self.preload.unwrap_or_default();
        let separator = if others.is_empty() { "" } else { ":" };
        let parts = [PRELOAD, others, separator.as_bytes(), self.library];
        parts.into_iter().flatten().copied()
    }
}
