//! Puts the libraries into the executable for `cargo install`, which installs nothing else.
//!
//! Any other build has them beside the executable, and gets an empty bundle.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::packages::Packages;
use crate::{Result, output};

pub const PACKAGES: [&str; 2] = ["zescore-hooks", "zescore-soft-device"];
const FILES: [&str; 2] = ["libzescore.so", "libzescore_soft_device.so"];

/// Gives the Rust expression of the bundle.
pub fn bundle(packages: &Packages, out: &Path) -> Result<String> {
    let (mut files, mut hasher) = (String::new(), DefaultHasher::new());
    // Cargo marks the clones that it makes, and runs a build script in the folder of its package.
    if cfg!(feature = "embed") || Path::new("../.cargo-ok").exists() {
        watch_sources(packages);
        let folder = build(&out.join("libraries"))?;
        for name in FILES {
            let file = folder.join(name);
            fs::read(&file)?.hash(&mut hasher);
            files += &format!("({name:?}, include_bytes!({file:?})),");
        }
    }
    let key = format!("{:016x}", hasher.finish());
    Ok(format!("Bundle {{ key: {key:?}, files: &[{files}] }}"))
}

fn watch_sources(packages: &Packages) {
    println!("cargo::rerun-if-changed=../Cargo.toml");
    for package in packages.linked_into(&PACKAGES) {
        if package.is_ours {
            println!("cargo::rerun-if-changed={}", package.folder.display());
        }
    }
}

/// Stable Cargo cannot depend on a shared library, so another Cargo builds them. It needs folders
/// of its own, since the one that runs this script holds the lock on its own.
fn build(folder: &Path) -> Result<PathBuf> {
    let target = env::var("TARGET")?;
    output(
        Command::new(env::var("CARGO")?)
            .args(["build", "--release", "--locked", "--target", &target])
            .args(PACKAGES.map(|package| format!("--package={package}")))
            .env("CARGO_TARGET_DIR", folder)
            .env("CARGO_BUILD_BUILD_DIR", folder),
    )?;
    Ok(folder.join(target).join("release"))
}
