//! A random, legal Level Zero program for the soft device, which checks what it sees.
//!
//!     random-program run|print|environment SEED [beyond-limits]
//!
//! `run` needs the variables that `environment` lists, and `ZESCORE_SOFT_LOG`. With
//! `beyond-limits`, the program may also do what zescore is known to lose timings on.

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

use generate::Limits;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (verb, seed, limits) = match arguments[..] {
        [verb, seed] => (verb, seed, Limits::Respect),
        [verb, seed, "beyond-limits"] => (verb, seed, Limits::Ignore),
        _ => return usage(),
    };
    match (verb, seed.parse()) {
        ("run", Ok(seed)) => {
            let plan = generate::plan(seed, limits);
            verify::against_the_log(&plan, &execute::run(&plan));
        }
        ("print", Ok(seed)) => print!("{}", generate::plan(seed, limits)),
        ("environment", Ok(seed)) => {
            println!("{}", generate::machine(seed).environment().join("\n"))
        }
        _ => return usage(),
    }
    ExitCode::SUCCESS
}

fn usage() -> ExitCode {
    eprintln!("usage: random-program run|print|environment SEED [beyond-limits]");
    ExitCode::FAILURE
}
