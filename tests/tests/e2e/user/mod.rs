//! Score-P's user API, from sources that use our headers.

mod languages;
mod linking;
mod nesting;

use zescore_tests::trace::Visit;

/// What `macros.c` and its twins in Fortran record.
const ALL_MACROS: &str = "outer{step[instance=1] step[instance=2] \
    named{solve[shift=-3 size=5000000000 method=cg balance=-7 cells=9 error=0.25]} \
    attempt MEASUREMENT OFF}";

/// One thread's visits, as `outer[parameter=1]{first second}`.
fn outline<'a>(visits: impl IntoIterator<Item = &'a Visit>) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for visit in visits {
        if visit.depth > depth {
            text += "{";
        } else if !text.is_empty() {
            text += &("}".repeat(depth - visit.depth) + " ");
        }
        depth = visit.depth;
        text += visit.name();
        if !visit.values.is_empty() {
            let values = visit
                .values
                .iter()
                .map(|(name, value)| format!("{name}={value}"));
            text += &format!("[{}]", values.collect::<Vec<_>>().join(" "));
        }
    }
    text + &"}".repeat(depth)
}
