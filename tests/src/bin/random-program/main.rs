//! A random, legal Level Zero program, which checks what it sees.
//!
//!     random-program run|print|environment SEED [soft|packaged|lts|queues|textbook]
//!
//! `run` needs the variables that `environment` lists, and the device's log in `ZESCORE_SOFT_LOG`.
//! The last word is the [`ProgramClass`].
//!
//! | Module | Job |
//! |---|---|
//! | `generate` | Proposes calls at random |
//! | `rules` | Accepts those that are legal, and free of races and deadlocks |
//! | `program` | The accepted calls, as data |
//! | `execute` | Makes the calls |
//! | `verify` | Checks the order of the work, and the timestamps that the program was given |

mod execute;
mod generate;
mod machine;
mod print;
mod program;
mod rng;
mod rules;
mod run_set;
mod verify;

use std::process::ExitCode;

use generate::ProgramClass;
use zescore_tests::Driver;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (verb, seed, class) = match arguments[..] {
        [verb, seed] | [verb, seed, "soft"] => (verb, seed, ProgramClass::Any(Driver::Soft)),
        [verb, seed, "packaged"] => (verb, seed, ProgramClass::Any(Driver::Packaged)),
        [verb, seed, "lts"] => (verb, seed, ProgramClass::Any(Driver::Lts)),
        [verb, seed, "queues"] => (verb, seed, ProgramClass::Queues),
        [verb, seed, "textbook"] => (verb, seed, ProgramClass::Textbook),
        _ => return usage(),
    };
    match (verb, seed.parse()) {
        ("run", Ok(seed)) => {
            let program = generate::program(seed, class);
            verify::against_the_log(&program, &execute::run(&program));
        }
        ("print", Ok(seed)) => print!("{}", generate::program(seed, class)),
        ("environment", Ok(seed)) => {
            println!(
                "{}",
                generate::machine(seed, class).environment().join("\n")
            )
        }
        _ => return usage(),
    }
    ExitCode::SUCCESS
}

fn usage() -> ExitCode {
    eprintln!(
        "usage: random-program run|print|environment SEED [soft|packaged|lts|queues|textbook]"
    );
    ExitCode::FAILURE
}
