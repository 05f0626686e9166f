//! How OTF2 is linked, so that a program runs in place with no `LD_LIBRARY_PATH`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::find::Installation;

/// The name under which the chosen library lies in `OUT_DIR`.
const NAME: &str = "otf2_chosen";

/// Links the static archive where it is usable, else the shared library.
pub fn link(otf2: &Installation, out: &Path) -> Result<(), String> {
    let archive = library_file(otf2, "a");
    let shared = library_file(otf2, "so");
    let library = archive.clone().or(shared.clone());
    match (archive, shared) {
        (Some(archive), _) if fits_a_rust_program(&archive, out) => statically(otf2, &archive, out),
        (_, Some(shared)) => dynamically(&shared, out),
        (Some(archive), None) => Err(format!(
            "{} is not position-independent: configure OTF2 with --with-pic or --enable-shared",
            archive.display()
        )),
        (None, None) => Err(format!(
            "lib{} is not in {:?}: run ./configure again",
            otf2.library, otf2.folders
        )),
    }?;
    if let Some(file) = library.as_deref().and_then(license_file) {
        println!("cargo::metadata=license={}", file.display());
    }
    println!("cargo::rustc-link-search=native={}", out.display());
    Ok(())
}

fn statically(otf2: &Installation, archive: &Path, out: &Path) -> Result<(), String> {
    crate::watch(archive);
    fs::read(archive)
        .and_then(|bytes| fs::write(out.join(format!("lib{NAME}.a")), bytes))
        .map_err(|error| format!("cannot copy {}: {error}", archive.display()))?;
    println!("cargo::rustc-link-lib=static={NAME}");
    for folder in &otf2.folders {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    for library in &otf2.dependencies {
        println!("cargo::rustc-link-lib={library}");
    }
    Ok(())
}

/// Cargo does not hand an `-rpath` on to dependents. They link to a stand-in instead, whose soname
/// is the full path of the real library, and that is what they then load.
fn dynamically(shared: &Path, out: &Path) -> Result<(), String> {
    crate::watch(shared);
    let source: String = include_str!("../src/generated/api.rs")
        .lines()
        .chain(include_str!("../src/generated/events_3_2.rs").lines())
        .filter_map(|line| line.split_once("pub fn ")?.1.split_once('('))
        .map(|(function, _)| format!("void {function}(void) {{}}\n"))
        .collect();
    let soname = format!("-Wl,-soname,{}", shared.display());
    if !compile(
        &source,
        &out.join(format!("lib{NAME}.so")),
        &["-shared", &soname],
    ) {
        return Err(format!(
            "the C compiler cannot link to {}",
            shared.display()
        ));
    }
    println!("cargo::rustc-link-lib=dylib={NAME}");
    Ok(())
}

/// Rust programs are position-independent, which archives built on clusters often are not.
fn fits_a_rust_program(archive: &Path, out: &Path) -> bool {
    let flags = [
        "-pie",
        "-Wl,--undefined=OTF2_Archive_Open,--unresolved-symbols=ignore-all",
        &archive.to_string_lossy(),
    ];
    compile("int main(void) { return 0; }", &out.join("probe"), &flags)
}

/// Looks in the installation's folders, then in the C compiler's.
fn library_file(otf2: &Installation, extension: &str) -> Option<PathBuf> {
    let name = format!("lib{}.{extension}", otf2.library);
    let ask_compiler = || {
        let answer = compiler().arg(format!("-print-file-name={name}")).output();
        let path = String::from_utf8(answer.ok()?.stdout).ok()?;
        Some(PathBuf::from(path.trim()))
    };
    // A folder that has OTF2 in one form must not be passed over for another version's other form.
    let has_otf2 = |folder: &&PathBuf| {
        let file = |extension| folder.join(&name).with_extension(extension);
        file("a").exists() || file("so").exists()
    };
    let folder = otf2.folders.iter().find(has_otf2);
    let file = folder
        .map(|folder| folder.join(&name))
        .or_else(ask_compiler);
    file?.canonicalize().ok()
}

/// Looks below the library's prefix, where OTF2 itself and the distributions put their files.
fn license_file(library: &Path) -> Option<PathBuf> {
    let places = [
        "share/doc/otf2/COPYING",
        "share/licenses/otf2/COPYING",
        "share/doc/libopen-trace-format2-dev/copyright",
    ];
    let prefixes = library.ancestors().skip(2).take(2);
    let mut files = prefixes.flat_map(|prefix| places.map(|place| prefix.join(place)));
    files.find(|file| file.is_file())
}

fn compile(source: &str, output: &Path, flags: &[&str]) -> bool {
    let file = output.with_extension("c");
    let mut command = compiler();
    command
        .arg("-fPIC")
        .arg(&file)
        .args(flags)
        .arg("-o")
        .arg(output);
    fs::write(&file, source).is_ok() && command.output().is_ok_and(|run| run.status.success())
}

/// The compiler that rustc links with.
fn compiler() -> Command {
    Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
}
