//! Puts the libraries into the executable for `cargo install`, which installs nothing else.
//!
//! Any other build has them beside the executable, and gets an empty bundle.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Each package with the file that it makes.
const LIBRARIES: [(&str, &str); 2] = [
    ("zescore-hooks", "libzescore.so"),
    ("zescore-soft-device", "libzescore_soft_device.so"),
];
const SOURCES: [&str; 4] = ["Cargo.lock", "adapter", "hooks", "soft-device"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (mut files, mut hasher) = (String::new(), DefaultHasher::new());
    // Cargo marks the clones that it makes, and runs a build script in the folder of its package.
    if cfg!(feature = "embed") || Path::new("../.cargo-ok").exists() {
        let folder = build_libraries(&out.join("libraries"))?;
        for (_, name) in LIBRARIES {
            let file = folder.join(name);
            fs::read(&file)?.hash(&mut hasher);
            files += &format!("({name:?}, include_bytes!({file:?})),");
        }
    }
    let key = format!("{:016x}", hasher.finish());
    let bundle = format!("Bundle {{ key: {key:?}, files: &[{files}] }}");
    Ok(fs::write(out.join("bundle.rs"), bundle)?)
}

/// Stable Cargo cannot depend on a shared library, so another Cargo builds them. It needs folders
/// of its own, since the one that runs this script holds the lock on its own.
fn build_libraries(folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
    }
    let target = env::var("TARGET")?;
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--release", "--locked", "--target", &target])
        .args(LIBRARIES.map(|(package, _)| format!("--package={package}")))
        .env("CARGO_TARGET_DIR", folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .stdout(io::stderr())
        .status()?;
    if !status.success() {
        return Err(format!("cannot build zescore's libraries: {status}").into());
    }
    Ok(folder.join(target).join("release"))
}
