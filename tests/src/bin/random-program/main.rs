//! A random, legal Level Zero program, which checks what it sees.
//!
//!     random-program run|print|environment SEED [soft|packaged|lts|queues|textbook]
//!
//! `run` needs the variables that `environment` lists, and the device's log in `ZESCORE_SOFT_LOG`.
//! The last word is the [`Dialect`].
//!
//! | Module | Job |
//! |---|---|
//! | `generate` | Proposes calls at random |
//! | `rules` | Accepts those that are legal, and free of races and deadlocks |
//! | `plan` | The outcome, as data |
//! | `execute` | Makes the calls |
//! | `verify` | Checks the order of the work, and the timestamps that the program was given |

mod dice;
mod execute;
mod generate;
mod machine;
mod plan;
mod print;
mod rules;
mod set;
mod verify;

use std::process::ExitCode;

use generate::Dialect;
use zescore_tests::Driver;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (verb, seed, dialect) = match arguments[..] {
        [verb, seed] | [verb, seed, "soft"] => (verb, seed, Dialect::Any(Driver::Soft)),
        [verb, seed, "packaged"] => (verb, seed, Dialect::Any(Driver::Packaged)),
        [verb, seed, "lts"] => (verb, seed, Dialect::Any(Driver::Lts)),
        [verb, seed, "queues"] => (verb, seed, Dialect::Queues),
        [verb, seed, "textbook"] => (verb, seed, Dialect::Textbook),
        _ => return usage(),
    };
    match (verb, seed.parse()) {
        ("run", Ok(seed)) => {
            let plan = generate::plan(seed, dialect);
            verify::against_the_log(&plan, &execute::run(&plan));
        }
        ("print", Ok(seed)) => print!("{}", generate::plan(seed, dialect)),
        ("environment", Ok(seed)) => {
            println!(
                "{}",
                generate::machine(seed, dialect).environment().join("\n")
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
