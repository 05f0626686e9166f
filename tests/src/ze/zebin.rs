//! Kernels for Intel's driver on the emulated card, written without a compiler.
//!
//! A module is an ELF file in Intel's zebin format. The card runs no instructions, so in their
//! place a kernel has its name, for the card's log.

/// `tests/card/src/kernels.cpp` looks for this.
const MARK: &str = "a kernel of the tests: ";
const HEADER_BYTES: u16 = 64;

/// A module with one kernel, whose one argument is 64 bits wide.
pub fn module(name: &str, takes_pointer: bool) -> Vec<u8> {
    const PROGRAM: u32 = 1;
    const STRINGS: u32 = 3;
    const NOTE: u32 = 7;
    const ZE_INFO: u32 = 0xff00_0011;

    let mut instructions = format!("{MARK}{name}").into_bytes();
    instructions.resize((instructions.len() + 1).next_multiple_of(64), 0);
    let text = format!(".text.{name}");
    let names = ["", ".shstrtab", &text, ".ze_info", ".note.intelgt.compat"];
    let sections = [
        (0, Vec::new()),
        (STRINGS, (names.join("\0") + "\0").into_bytes()),
        (PROGRAM, instructions),
        (ZE_INFO, description(name, takes_pointer).into_bytes()),
        (NOTE, product_note()),
    ];

    let (mut contents, mut table, mut name_offset) = (Vec::new(), Vec::new(), 0);
    for (name, (kind, content)) in names.iter().zip(&sections) {
        let offset = u64::from(HEADER_BYTES) + contents.len() as u64;
        table.extend([name_offset, *kind].map(u32::to_le_bytes).concat());
        let rest = [0, 0, offset, content.len() as u64, 0, 1, 0];
        table.extend(rest.map(u64::to_le_bytes).concat());
        name_offset += name.len() as u32 + 1;
        contents.extend(content);
        contents.resize(contents.len().next_multiple_of(8), 0);
    }
    [header(contents.len(), sections.len()), contents, table].concat()
}

fn header(content_bytes: usize, sections: usize) -> Vec<u8> {
    const RELOCATABLE: u16 = 1;
    const INTEL_GRAPHICS: u16 = 205;
    let table = u64::from(HEADER_BYTES) + content_bytes as u64;
    let sizes = [HEADER_BYTES, 0, 0, 64, sections as u16, 1];
    let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    header.extend([RELOCATABLE, INTEL_GRAPHICS].map(u16::to_le_bytes).concat());
    header.extend(1u32.to_le_bytes());
    header.extend([0, 0, table].map(u64::to_le_bytes).concat());
    header.extend(0u32.to_le_bytes());
    header.extend(sizes.map(u16::to_le_bytes).concat());
    header
}

fn description(name: &str, takes_pointer: bool) -> String {
    let argument = match takes_pointer {
        true => "arg_bypointer\n        addrmode: stateless\n        addrspace: global",
        false => "arg_byvalue",
    };
    format!(
        "version: '1.8'
kernels:
  - name: {name}
    execution_env:
      grf_count: 128
      simd_size: 32
    payload_arguments:
      - arg_type: {argument}
        offset: 0
        size: 8
        arg_index: 0
"
    )
}

/// Says that the module is for Ponte Vecchio.
fn product_note() -> Vec<u8> {
    const PRODUCT_FAMILY: u32 = 1;
    const PONTE_VECCHIO: u32 = 1271;
    let head = [8, 4, PRODUCT_FAMILY].map(u32::to_le_bytes).concat();
    [&head[..], b"IntelGT\0", &PONTE_VECCHIO.to_le_bytes()].concat()
}
