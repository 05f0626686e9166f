//! Collects the licence files of the third-party code in the command and its libraries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::packages::Packages;
use crate::{Result, libraries, output};

const INTRODUCTION: &str = "The command zescore and its libraries contain code of the following \
    works.\nThe folder of each has its copyright notices and licence texts.\n\n";

/// A work of a third party.
struct Work {
    name: String,
    license: String,
    /// Its licence files, some of which this machine may lack.
    files: Vec<PathBuf>,
}

/// Gives a Rust array with the relative path and the contents of each file, and of their index.
pub fn table(packages: &Packages) -> Result<String> {
    let (mut entries, mut index) = (String::new(), String::from(INTRODUCTION));
    for mut work in [crates(packages)?, others()?].into_iter().flatten() {
        let (name, license) = (work.name, work.license);
        index += &format!("{name}: {license}\n");
        work.files.retain(|file| file.is_file());
        if work.files.is_empty() {
            println!("cargo::warning=found no licence file of {name}, so its notice is incomplete");
            index += "    Its licence files were missing on the machine that built zescore.\n";
        }
        for file in work.files {
            let path = Path::new(&name).join(file.file_name().unwrap_or_default());
            entries += &format!("({path:?}, include_bytes!({file:?})),");
        }
    }
    Ok(format!("[{entries} (\"README\", {index:?}.as_bytes())]"))
}

fn crates(packages: &Packages) -> Result<Vec<Work>> {
    let roots = [&[env!("CARGO_PKG_NAME")][..], &libraries::PACKAGES].concat();
    let linked = packages.linked_into(&roots).into_iter();
    let works = linked.filter(|package| !package.is_ours).map(|package| {
        Ok(Work {
            name: format!("{}-{}", package.name, package.version),
            license: package.license.clone(),
            files: license_files(&package.folder)?,
        })
    });
    works.collect()
}

fn license_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let beginnings = ["COPYING", "COPYRIGHT", "LICEN", "NOTICE", "UNLICEN"];
        if beginnings.iter().any(|it| name.starts_with(it)) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// Gives the works that Cargo does not know.
fn others() -> Result<Vec<Work>> {
    let sysroot = output(Command::new(env::var("RUSTC")?).arg("--print=sysroot"))?;
    let rust = Path::new(sysroot.trim()).join("share/doc/rust");
    let text = |license| rust.join(format!("licenses/{license}.txt"));
    let mut standard_library = vec![rust.join("COPYRIGHT-library.html")];
    standard_library.extend(["Apache-2.0", "LLVM-exception", "MIT", "Unicode-3.0"].map(text));
    Ok(vec![
        Work {
            name: "rust-standard-library".into(),
            license: "Apache-2.0 OR MIT, and others for some parts".into(),
            files: standard_library,
        },
        // libzescore.so has GCC's unwinder in it, and after `make dist` all three files have.
        // Rust has these texts, and many a GCC does not.
        Work {
            name: "libgcc".into(),
            license: "GPL-3.0-or-later WITH GCC-exception-3.1".into(),
            files: ["GPL-3.0-or-later", "GCC-exception-3.1"].map(text).into(),
        },
        Work {
            name: "otf2".into(),
            license: "BSD-3-Clause".into(),
            files: Vec::from_iter(env::var_os("DEP_OTF2_LICENSE").map(PathBuf::from)),
        },
    ])
}
