//! Where the libraries are that a measured program loads.

mod build_id;
mod bundle;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use bundle::Bundle;

/// The variable that names the prefix of an installation. The module file sets it.
const ROOT: &str = "ZESCORE_ROOT";

/// The embedded libraries. Only `cargo install` embeds any: see `build/libraries.rs`.
static EMBEDDED: Bundle = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// Finds a library of the executable's own installation.
///
/// An executable that has the libraries in it takes only those, since others may be of another
/// version. A launcher such as PALS copies the executable alone to each node. That copy takes the
/// libraries of an installed command which is the same build.
pub fn find(name: &str) -> Result<PathBuf> {
    let executable = env::current_exe().context("cannot tell where zescore is installed")?;
    let [here, lib] = library_folders(&executable);
    if !EMBEDDED.files.is_empty() {
        let parents: Vec<_> = [lib].into_iter().chain(cache()).collect();
        return Ok(EMBEDDED.unpack(&parents, &executable)?.join(name));
    }
    if let Some(library) = library_of(&executable, name) {
        return Ok(library);
    }

    let own_build = build_id::of(&executable);
    let mut other_build = None;
    for command in installed_commands() {
        match library_of(&command, name) {
            Some(library) if own_build.is_some() && build_id::of(&command) == own_build => {
                return Ok(library);
            }
            Some(_) => _ = other_build.get_or_insert(command),
            None => {}
        }
    }
    let elsewhere = match other_build {
        Some(command) => format!("{command:?} is another build of zescore"),
        None => format!("no installation is on the PATH or in {ROOT}"),
    };
    bail!(
        "{name} is neither in {here:?} nor in {lib:?}, and {elsewhere}. \
         If a launcher has copied the command, set {ROOT} to the prefix that it came from, \
         or use `mpiexec --no-transfer`. \
         Otherwise build with `make`, or give `cargo install` the option `--features embed`"
    )
}

/// The libraries lie beside a command after a build, and in `../lib` after an install.
fn library_folders(command: &Path) -> [PathBuf; 2] {
    let here = command.parent().unwrap_or(command);
    [here.to_owned(), here.with_file_name("lib")]
}

fn library_of(command: &Path, name: &str) -> Option<PathBuf> {
    let files = library_folders(command).map(|folder| folder.join(name));
    files.into_iter().find(|file| file.is_file())
}

/// Gives the real path of each `zescore` on the PATH, and then that of the one in [`ROOT`].
fn installed_commands() -> impl Iterator<Item = PathBuf> {
    let mut folders = Vec::from_iter(env::var_os("PATH").iter().flat_map(env::split_paths));
    let root = env::var_os(ROOT).filter(|root| !root.is_empty());
    folders.extend(root.map(|root| Path::new(&root).join("bin")));
    let commands = folders.into_iter().map(|folder| folder.join("zescore"));
    let files = commands.filter(|command| command.is_file());
    files.filter_map(|command| command.canonicalize().ok())
}

/// Gives the user's cache folder. A relative path is ignored, since it would lead somewhere else as
/// soon as the program changes its directory.
fn cache() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = env::home_dir().map(|home| home.join(".cache"));
    let mut folders = named.into_iter().chain(usual);
    Some(folders.find(|f| f.is_absolute())?.join("zescore"))
}
