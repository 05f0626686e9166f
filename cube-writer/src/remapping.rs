//! The specification by which `cube_remap2` divides time into computation, MPI and the GPU's parts.
//!
//! A region's description says to which part its time belongs.

use zescore_analysis::category::Category;
use zescore_journal::definitions::{Region, Role};

pub const FILE: &str = "remapping.spec";

const PARADIGM: &str = "${cube::region::paradigm}[${region}]";
const DESCRIPTION: &str = "${cube::region::description}[${region}]";

/// A child of the metric `gpu`: the end of its unique name, and its title.
type Part = (&'static str, &'static str);

const WAITS: Part = ("waits", "Waits for a device");
const JIT: Part = ("jit", "JIT compilation");
const CALLS: Part = ("calls", "Other calls of a device API");
const KERNELS: Part = ("kernels", "Kernels");
const COPIES: Part = ("copies", "Copies");
const COMMANDS: Part = ("commands", "Other device work");
const REPLAYS: Part = (
    "replays",
    "Whole replays, whose work is also in the other parts",
);

/// Gives the title of the part that a region belongs to, or nothing.
pub fn description(region: &Region) -> &'static str {
    let (_, title) = match Category::of(region.role) {
        _ if region.role.is_mpi() || region.group.is_none() => return "",
        _ if region.role == Role::Replay => REPLAYS,
        Category::Call if region.is_in(Region::WAITS) => WAITS,
        Category::Call if region.is_in(Region::JIT) => JIT,
        Category::Call => CALLS,
        Category::Kernel => KERNELS,
        Category::Copy => COPIES,
        Category::Command => COMMANDS,
        _ => return "",
    };
    title
}

/// The specification for a profile of our own.
pub fn own() -> String {
    let is_mpi = format!("({PARADIGM} eq \"mpi\")");
    let is_overhead = "(${cube::region::name}[${region}] eq \"TRACE BUFFER FLUSH\")";
    let is_execution = format!("({DESCRIPTION} eq \"\") and not {is_overhead}");
    let is_computation = format!("{is_execution} and not {is_mpi}");
    let inner = metric("comp", "Computation", &is_computation, "", "")
        + &metric("mpi", "MPI", &is_mpi, "", "");
    let parts = [
        metric("execution", "Execution", &is_execution, "", &inner),
        gpu(".", ""),
        metric("overhead", "Overhead", is_overhead, "", ""),
    ];
    let head = fields("time", "Time");
    format!(
        "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>\n<metric>\n{head}{}</metric>\n</metrics>\n",
        parts.concat()
    )
}

/// Adds our metrics to Score-P's specification, and takes their regions out of its execution time.
/// Score-P's own rules stay in force for the paradigms that it knows, such as CUDA.
pub fn extended(theirs: &str) -> Option<String> {
    let overhead = theirs.find("<uniq_name>overhead</uniq_name>")?;
    let (before, after) = theirs.split_at(theirs[..overhead].rfind("<metric")?);
    let masks = ["execution", "libwrap"]
        .into_iter()
        .filter(|it| before.contains(&format!("global({it})")));
    let taken_out: String = masks
        .map(|mask| format!("${{{mask}}}[${{i}}] = 0; "))
        .collect();
    Some([before, &gpu("^libwrap:", &taken_out), after].concat())
}

/// The metric `gpu` with its children, for the regions whose paradigms match a pattern.
fn gpu(paradigms: &str, further: &str) -> String {
    let is_ours = format!("({PARADIGM} =~ /{paradigms}/)");
    let child = |(name, title): Part| {
        let test = format!("{is_ours} and ({DESCRIPTION} eq \"{title}\")");
        metric(&format!("gpu_{name}"), title, &test, "", "")
    };
    let children = [WAITS, JIT, CALLS, KERNELS, COPIES, COMMANDS, REPLAYS].map(child);
    let test = format!("{is_ours} and not ({DESCRIPTION} eq \"\")");
    metric("gpu", "GPU", &test, further, &children.concat())
}

/// The time of the call paths whose region passes a `test` in CubePL. The `further` statements run
/// once for each of those, whose id is `i`.
fn metric(name: &str, title: &str, test: &str, further: &str, children: &str) -> String {
    let head = fields(name, title);
    format!(
        r#"<metric type="PREDERIVED_EXCLUSIVE">
{head}<cubepl>${{is_{name}}}[${{calculation::callpath::id}}] * metric::time(e)</cubepl>
<cubeplinit>{{
    global(is_{name});
    ${{i}} = 0;
    while (${{i}} < ${{cube::#callpaths}}) {{
        ${{region}} = ${{cube::callpath::calleeid}}[${{i}}];
        ${{is_{name}}}[${{i}}] = 0;
        if ({test}) {{ ${{is_{name}}}[${{i}}] = 1; {further}}};
        ${{i}} = ${{i}} + 1;
    }};
    return 0;
}}</cubeplinit>
{children}</metric>
"#
    )
}

fn fields(name: &str, title: &str) -> String {
    format!(
        "<disp_name>{title}</disp_name>\n<uniq_name>{name}</uniq_name>\n<dtype>FLOAT</dtype>\n<uom>sec</uom>\n<url></url>\n<descr>{title}</descr>\n"
    )
}
