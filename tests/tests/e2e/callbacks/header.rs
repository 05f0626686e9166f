//! The C header stands alone, and says what the Rust types say.

use std::fmt::Write;
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use zescore_client::*;
use zescore_tests::parts::{optional, repository};
use zescore_tests::{need, quiet_output};

const HEADER: &str = "#include <zescore/callbacks.h>\n";

#[track_caller]
fn compile(compiler: &Path, dialect: [&str; 2], source: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut command = Command::new(compiler);
    command.args(["-fsyntax-only", "-Wall", "-Wextra", "-pedantic-errors"]);
    command.arg("-I").arg(repository("include"));
    command.arg("-isystem").arg(repository(".deps/include"));
    quiet_output(command.args(dialect).arg(file.path()));
}

#[test]
fn it_compiles_alone_and_beside_level_zeros() {
    let cxx = need!(optional(".deps/bin/g++"));
    let theirs = "#include <level_zero/ze_api.h>\n";
    let user =
        "ze_command_list_handle_t of(zescore_dispatch_record* r) { return r->command_list; }\n";
    for source in [
        [HEADER, HEADER, ""],
        [HEADER, theirs, user],
        [theirs, HEADER, user],
    ] {
        compile("cc".as_ref(), ["-xc", "-std=c99"], &source.concat());
        compile(&cxx, ["-xc++", "-std=c++11"], &source.concat());
    }
}

#[test]
fn its_layouts_and_values_are_those_of_the_rust_client() {
    let mut source = format!("{HEADER}#include <stddef.h>\n");
    let mut require = |left: String, right: usize| {
        writeln!(source, "_Static_assert({left} == {right}, \"{left}\");").unwrap();
    };
    macro_rules! layouts {
        ($($rust:ident $c:ident: $($field:ident)*;)*) => {$(
            let name = concat!("zescore_", stringify!($c));
            require(format!("sizeof({name})"), size_of::<$rust>());
            $(require(format!("offsetof({name}, {})", stringify!($field)), offset_of!($rust, $field));)*
        )*};
    }
    layouts! {
        Head head: size domain phase time;
        Call call: cause result name arguments;
        Operation operation: id name kernel bytes kind direction groups group_size;
        CallRecord call_record: head call;
        DeviceRecord device_record: head call device name uuid;
        ContextRecord context_record: head call context;
        QueueRecord queue_record: head call queue_id command_queue command_list context device kind
            ordinal index;
        ModuleRecord module_record: head call module context device;
        KernelRecord kernel_record: head call kernel module symbol name;
        AppendRecord append_record: head call operation command_list list_kind;
        DispatchRecord dispatch_record: head call operation dispatch_id queue_id command_queue
            command_list;
        CompletionRecord completion_record: head operation dispatch_id queue_id command_queue
            command_list outcome lane start end reason;
        WaitRecord wait_record: head call kind timeout event fence command_queue command_list device;
        ThreadRecord thread_record: head name thread_id;
        WarningRecord warning_record: head message;
    }
    let mut values = 0;
    macro_rules! values {
        ($($type:ident $prefix:literal)*) => {$(
            for value in (0..32).map($type).filter(|value| value.name() != c"UNKNOWN") {
                require(format!("ZESCORE_{}{value:?}", $prefix), value.0 as usize);
                values += 1;
            }
        )*};
    }
    values! {
        Domain "DOMAIN_" Phase "PHASE_" Cause "CAUSE_" QueueKind "QUEUE_" OperationKind "OPERATION_"
        Direction "DIRECTION_" ListKind "LIST_" Outcome "OUTCOME_" WaitKind "WAIT_" Status ""
    }
    compile("cc".as_ref(), ["-xc", "-std=c11"], &source);

    let header = std::fs::read_to_string(repository("include/zescore/callbacks.h")).unwrap();
    let in_header = header
        .lines()
        .filter(|line| line.starts_with("    ZESCORE_"));
    assert_eq!(in_header.count(), values);
}
