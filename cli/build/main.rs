//! Chooses the files that the executable carries: licence notices and, if needed, the libraries.

mod libraries;
mod licenses;
mod packages;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use packages::Packages;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../Cargo.lock");
    // A copy of the command knows its installation by this note, which not every linker adds unasked.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id=sha1");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let packages = Packages::ask_cargo()?;
    fs::write(out.join("bundle.rs"), libraries::bundle(&packages, &out)?)?;
    fs::write(out.join("licenses.rs"), licenses::table(&packages)?)?;
    Ok(())
}

/// Runs a command that has to succeed, and gives what it has printed.
fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(std::io::stderr()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} has failed: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
