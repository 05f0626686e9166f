//! The callback API, through its Rust client and its C header.

mod domains;
mod endings;
mod header;
mod subscribing;
mod tools;
mod witness;
