//! Where the libraries are that a measured program loads.

mod bundle;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

use bundle::Bundle;

/// The embedded libraries. Only `cargo install` embeds any: see `build/libraries.rs`.
static EMBEDDED: Bundle = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// Finds a library. It looks beside the executable, as after a build, and in `../lib`, as after an
/// install. An executable that has the libraries in it takes only those, since others may be of
/// another version.
pub fn find(name: &str) -> Result<PathBuf> {
    let executable = env::current_exe().context("cannot tell where zescore is installed")?;
    let here = executable.parent().unwrap_or(&executable);
    let lib = here.with_file_name("lib");
    if !EMBEDDED.files.is_empty() {
        let parents: Vec<_> = [lib].into_iter().chain(cache()).collect();
        return Ok(EMBEDDED.unpack(&parents, &executable)?.join(name));
    }
    let found = [here.join(name), lib.join(name)]
        .into_iter()
        .find(|f| f.is_file());
    found.with_context(|| {
        format!(
            "{name} is neither in {here:?} nor in {lib:?}: \
             build with `make`, or give `cargo install` the option `--features embed`"
        )
    })
}

/// Gives the user's cache folder. A relative path is ignored, since it would lead somewhere else as
/// soon as the program changes its directory.
fn cache() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = env::home_dir().map(|home| home.join(".cache"));
    let mut folders = named.into_iter().chain(usual);
    Some(folders.find(|f| f.is_absolute())?.join("zescore"))
}
