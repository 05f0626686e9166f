//! Looks at the imports of each object that is loaded, before its constructors run.

use std::sync::{LazyLock, OnceLock};

use zescore_runtime::{linker, shield, starts_a_program, symbols};

use crate::table::{SOURCES, is_optional_export};
use crate::{heap, lookup, open, own_libc, thread_exit};

/// Whether another `dlsym` comes before ours. The first look at the imports sets this.
static IS_PRECEDED: OnceLock<bool> = OnceLock::new();

/// The start-up code of every executable and shared library calls this, if anybody defines it. It is
/// meant for `gprof`, whose own definition is in the executable, and so comes before ours.
#[unsafe(no_mangle)]
unsafe extern "C" fn __gmon_start__() {
    // A library that does not need the C library may start before it. Our `dlopen` would then start
    // the C library, with no environment.
    if IS_PRECEDED.get().is_some() || zescore_runtime::has_environment() {
        // SAFETY: the caller is a constructor.
        shield(|| unsafe { adjust_new_imports() });
    }
}

/// Rebinds imports of the objects that have been loaded since the last call, and notifies the
/// sources that watch for one.
///
/// # Safety
/// The dynamic linker is running constructors on this thread.
pub unsafe fn adjust_new_imports() {
    let is_preceded = *IS_PRECEDED.get_or_init(|| {
        own_libc::look_up_functions();
        zescore_runtime::register_sources(SOURCES);
        heap::lock_at_forks();
        LazyLock::force(&thread_exit::KEY);
        lookup::is_preceded()
    });
    let misses_our_dlsym = is_preceded || open::has_bound_deeply();

    // SAFETY: the caller's promise.
    let objects = unsafe { linker::new_objects() };
    let theirs = objects
        .iter()
        .filter(|it| !it.holds(adjust_new_imports as *const () as usize));
    let watched = || SOURCES.iter().filter_map(|source| source.on_import);
    let redirects: Vec<_> = SOURCES.iter().filter_map(|it| it.redirect_import).collect();
    let mut due = Vec::new();
    for import in theirs.flat_map(linker::LoadedObject::imports) {
        let name = import.name();
        due.extend(watched().filter(|(symbol, _)| *symbol == name));
        if import.is_weak
            && is_optional_export(name)
            && !symbols::is_defined_for(objects[0].file(), name)
        {
            // SAFETY: the symbol is weak, and would be null without us.
            unsafe { import.bind(std::ptr::null()) };
        } else if let Some(target) = redirects.iter().find_map(|redirect| redirect(&import)) {
            // SAFETY: the source's promise.
            unsafe { import.bind(target) };
        } else if misses_our_dlsym && name == c"dlsym" {
            // SAFETY: that is a `dlsym`.
            unsafe { import.bind(lookup::bound_dlsym as _) };
        } else if open::has_bound_deeply()
            && starts_a_program(name)
            && let Some(first) = symbols::global(name)
        {
            // SAFETY: that is the function which an object gets without `RTLD_DEEPBIND`.
            unsafe { import.bind(first) };
        }
    }
    due.iter().for_each(|(_, notify)| notify());
}
