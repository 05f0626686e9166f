//! `zescore doctor`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use zescore_tests::parts::product;
use zescore_tests::{CardStack, Driver, Program, check_each};

use crate::support::on_two_tiles;

/// The doctor starts its own executable again, so that has to name the driver's dynamic linker.
fn zescore_with_linker(linker: &Path, folder: &Path) -> PathBuf {
    const INTERPRETER: u32 = 3;
    const ENTRY_BYTES: usize = 56;
    let mut file = fs::read(product("zescore")).unwrap();
    let table = usize::from_le_bytes(file[32..40].try_into().unwrap());
    let mut entries = (table..).step_by(ENTRY_BYTES);
    let entry = entries.find(|&at| file[at..at + 4] == INTERPRETER.to_le_bytes());
    let (entry, path) = (entry.unwrap(), format!("{}\0", linker.display()));
    let (offset, size) = (file.len().to_le_bytes(), path.len().to_le_bytes());
    file[entry + 8..][..8].copy_from_slice(&offset);
    file[entry + 32..][..8].copy_from_slice(&size);
    file.extend(path.as_bytes());

    // A file that this process has written may still be open in a child of another test, and then
    // cannot be run. So another process makes the executable.
    let (draft, zescore) = (folder.join("draft"), folder.join("zescore"));
    fs::write(&draft, file).unwrap();
    zescore_tests::quiet_output(Command::new("install").args([&draft, &zescore]));
    fs::copy(product("libzescore.so"), folder.join("libzescore.so")).unwrap();
    zescore
}

#[test]
fn the_card_passes_every_check() {
    for driver in Driver::INTELS {
        let Some(stack) = CardStack::find(driver) else {
            continue;
        };
        let folder = tempfile::tempdir().unwrap();
        let Some(doctor) = Program::new(zescore_with_linker(&stack.linker, folder.path())) else {
            return;
        };
        let doctor = doctor
            .args(["doctor"])
            .over_card(driver, &stack)
            .env("LD_LIBRARY_PATH", &stack.libraries)
            .env("LD_PRELOAD", stack.card.display());
        let cards = [
            ((driver, "one tile"), doctor.clone()),
            ((driver, "two tiles"), doctor.clone().card("TILES", 2)),
            ((driver, "two tiles as one"), on_two_tiles(doctor)),
        ];
        check_each(cards, |_, doctor| {
            let outcome = doctor.run(zescore_tests::Launch::Bare);
            let said = &outcome.stdout;
            assert!(!said.contains("FAILED"), "{said}");
            assert!(said.contains("agree with the host's clock"), "{said}");
            outcome.assert_success();
        });
    }
}
