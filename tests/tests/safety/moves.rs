//! A later run may move a run's directory aside at any moment of that run's end.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use zescore_tests::build::Build;
use zescore_tests::parts::{product, repository};
use zescore_tests::{check_each, need};

use crate::support::*;

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect()
}

#[test]
fn results_are_written_wherever_their_directory_has_moved() {
    let work = need!(work());
    let mover = need!(Build::for_safety("mover.c")).shared().finish();
    // The library runs the `zescore` beside it, and passes no `LD_PRELOAD` on.
    let site = tempfile::tempdir().unwrap();
    let [library, command] = ["libzescore.so", "zescore"].map(|name| site.path().join(name));
    fs::copy(product("libzescore.so"), library).unwrap();
    symlink(repository("tests/programs/safety/with-mover"), command).unwrap();

    let scripts = [
        "$SITE/zescore run --trace -o results -- $WORK",
        "PMI_RANK=0 PMI_SIZE=2 $SITE/zescore run --trace -o results --journal-directory node -- $WORK",
        "LD_PRELOAD=$SITE/libzescore.so SCOREP_EXPERIMENT_DIRECTORY=results SCOREP_ENABLE_TRACING=1 $WORK",
    ];
    let shell = need!(script(&work, r#"eval "$0""#));
    check_each(
        scripts.map(|it| (it, shell.clone().args([it]))),
        |_, program| {
            let program = program.env("SITE", site.path().display());
            let program = program.env("MOVER", mover.executable().display());
            for call in 0.. {
                let outcome = program.clone().env("MOVE_AT", call).bare();
                outcome.assert_success();
                let aside = outcome.directory().with_file_name("results-aside");
                if !aside.exists() {
                    return assert!(call > 10, "only {call} calls were seen");
                }
                let messages = outcome.messages();
                assert!(messages[0].contains("results in"), "{messages:?}");
                assert_eq!(visits(&report_in(&outcome, "results-aside"), "step"), 10);
                let files = names(&aside);
                assert!(files.contains(&"traces.otf2".into()), "{files:?}");
                assert!(!files.contains(&".finalizing".into()), "{files:?}");
                assert_eq!(names(&outcome.directory()), [""; 0]);
            }
        },
    );
}
