//! Finds OTF2, links it, and tells the crate its version and dependents its licence file.

mod find;
mod link;

use std::path::{Path, PathBuf};
use std::{env, fs};

const HOW_TO_GET_IT: &str = "Install OTF2 (Debian, Ubuntu: libotf2-trace-dev), or put its \
    otf2-config on PATH. In a checkout, run ./configure --with-otf2=DIR, or `make`, which fetches \
    it without root.";

fn main() {
    if let Err(cause) = build() {
        println!("cargo::error={cause}");
        println!("cargo::error={HOW_TO_GET_IT}");
    }
}

fn build() -> Result<(), String> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    // Cargo runs a build script in the folder of its package.
    let workspace = Path::new("../..").canonicalize();
    let otf2 = find::installation(&workspace.map_err(|error| error.to_string())?, &out)?;
    link::link(&otf2, &out)?;
    println!("cargo::rustc-check-cfg=cfg(otf2_3_2)");
    if otf2.version >= (3, 2) {
        println!("cargo::rustc-cfg=otf2_3_2");
    }
    fs::write(out.join("version.rs"), format!("{:?}", otf2.version)).map_err(|e| e.to_string())
}

/// Builds again when `file` changes or vanishes. It must exist, or cargo would build every time.
fn watch(file: &Path) {
    println!("cargo::rerun-if-changed={}", file.display());
}
