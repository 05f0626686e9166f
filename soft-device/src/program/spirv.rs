//! Reads from a SPIR-V module what OpenCL will not tell: its kernels' signatures.

use crate::error::{Error, Result};
use level_zero_sys::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::ops::Range;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

mod op {
    pub const ENTRY_POINT: u16 = 15;
    pub const EXECUTION_MODE: u16 = 16;
    pub const TYPE_BOOL: u16 = 20;
    pub const TYPE_INT: u16 = 21;
    pub const TYPE_FLOAT: u16 = 22;
    pub const TYPE_VECTOR: u16 = 23;
    pub const TYPE_ARRAY: u16 = 28;
    pub const TYPE_STRUCT: u16 = 30;
    pub const TYPE_POINTER: u16 = 32;
    pub const CONSTANT: u16 = 43;
    pub const SPEC_CONSTANT_TRUE: u16 = 48;
    pub const SPEC_CONSTANT_FALSE: u16 = 49;
    pub const SPEC_CONSTANT: u16 = 50;
    pub const FUNCTION: u16 = 54;
    pub const FUNCTION_PARAMETER: u16 = 55;
    pub const DECORATE: u16 = 71;
}

const MODE_LOCAL_SIZE: u32 = 17;
const MODE_SUBGROUP_SIZE: u32 = 35;
const DECORATION_SPEC_ID: u32 = 1;
const DECORATION_PACKED: u32 = 10;
const STORAGE_WORKGROUP: u32 = 4;
const STORAGE_FUNCTION: u32 = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    Pointer,
    /// Local memory, whose size is the argument.
    Local,
    Value(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    pub name: CString,
    pub parameters: Vec<Parameter>,
    /// The required group size, or zeros if the kernel requires none.
    pub group_size: [u32; 3],
    pub subgroup_size: u32,
}

pub struct Spirv {
    words: Vec<u32>,
    /// The opcode of each instruction, and where its operands are.
    instructions: Vec<(u16, Range<usize>)>,
}

impl Spirv {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let malformed = |reason| Error::refusal(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, reason);
        let (words, rest) = bytes.as_chunks();
        let words: Vec<u32> = words.iter().copied().map(u32::from_ne_bytes).collect();
        if !rest.is_empty() || words.len() < HEADER_WORDS || words[0] != MAGIC {
            return Err(malformed("the module is not SPIR-V"));
        }
        let (mut instructions, mut start) = (Vec::new(), HEADER_WORDS);
        while let Some(&first) = words.get(start) {
            let end = start + (first >> 16) as usize;
            if end == start || end > words.len() {
                return Err(malformed("the SPIR-V module is cut short or damaged"));
            }
            instructions.push((first as u16, start + 1..end));
            start = end;
        }
        Ok(Self {
            words,
            instructions,
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.words
            .iter()
            .flat_map(|word| word.to_ne_bytes())
            .collect()
    }

    fn instructions(&self) -> impl Iterator<Item = (u16, &[u32])> {
        self.instructions
            .iter()
            .map(|(opcode, operands)| (*opcode, &self.words[operands.clone()]))
    }

    /// Sets specialization constants. Only the module knows their sizes, so `value` is asked for
    /// so many bytes of the constant with an id, if the program gave one.
    pub fn specialize(&mut self, value: impl Fn(u32, usize) -> Option<Vec<u8>>) {
        let types = Types::of(self);
        let ids: HashMap<u32, u32> = self
            .instructions()
            .filter_map(|instruction| match instruction {
                (op::DECORATE, &[constant, DECORATION_SPEC_ID, id]) => Some((constant, id)),
                _ => None,
            })
            .collect();
        for (opcode, operands) in &mut self.instructions {
            let op::SPEC_CONSTANT_TRUE..=op::SPEC_CONSTANT = *opcode else {
                continue;
            };
            let [first, kind, constant, literal @ ..] =
                &mut self.words[operands.start - 1..operands.end]
            else {
                continue;
            };
            let Some(bytes) = ids
                .get(constant)
                .and_then(|&id| value(id, types.layout(*kind).size))
            else {
                continue;
            };
            if *opcode != op::SPEC_CONSTANT {
                *opcode = if bytes == [0] {
                    op::SPEC_CONSTANT_FALSE
                } else {
                    op::SPEC_CONSTANT_TRUE
                };
                *first = *first & !0xffff | u32::from(*opcode);
            }
            for (word, bytes) in literal.iter_mut().zip(bytes.chunks(4)) {
                *word = bytes
                    .iter()
                    .rfold(0, |word, &byte| word << 8 | u32::from(byte));
            }
        }
    }

    pub fn kernels(&self) -> Vec<Signature> {
        let types = Types::of(self);
        let mut kernels = std::collections::BTreeMap::<u32, Signature>::new();
        let mut function = 0;
        for instruction in self.instructions() {
            match instruction {
                (op::ENTRY_POINT, &[_, id, ref name @ ..]) => {
                    let bytes: Vec<u8> = name.iter().flat_map(|word| word.to_le_bytes()).collect();
                    kernels.entry(id).or_default().name = CStr::from_bytes_until_nul(&bytes)
                        .unwrap_or_default()
                        .into();
                }
                (op::EXECUTION_MODE, &[id, MODE_LOCAL_SIZE, x, y, z]) => {
                    kernels.entry(id).or_default().group_size = [x, y, z];
                }
                (op::EXECUTION_MODE, &[id, MODE_SUBGROUP_SIZE, size]) => {
                    kernels.entry(id).or_default().subgroup_size = size;
                }
                (op::FUNCTION, &[_, id, ..]) => function = id,
                (op::FUNCTION_PARAMETER, &[kind, _]) => {
                    kernels
                        .entry(function)
                        .and_modify(|kernel| kernel.parameters.push(types.parameter(kind)));
                }
                _ => {}
            }
        }
        kernels
            .into_values()
            .filter(|kernel| !kernel.name.is_empty())
            .collect()
    }
}

#[derive(Clone, Copy)]
struct TypeLayout {
    size: usize,
    alignment: usize,
}

impl TypeLayout {
    fn scalar(size: usize) -> Self {
        Self {
            size,
            alignment: size.max(1),
        }
    }
}

/// The types of a module, laid out as in OpenCL C.
#[derive(Default)]
struct Types {
    layouts: HashMap<u32, TypeLayout>,
    /// The storage class of each pointer type, and the type that it points to.
    pointers: HashMap<u32, (u32, u32)>,
}

impl Types {
    fn of(module: &Spirv) -> Self {
        let mut types = Self::default();
        let (mut constants, mut packed) = (HashMap::new(), HashSet::new());
        for instruction in module.instructions() {
            let (id, layout) = match instruction {
                (op::TYPE_BOOL, &[id]) => (id, TypeLayout::scalar(1)),
                (op::TYPE_INT | op::TYPE_FLOAT, &[id, bits, ..]) => {
                    (id, TypeLayout::scalar(bits as usize / 8))
                }
                (op::TYPE_VECTOR, &[id, element, count]) => (
                    id,
                    TypeLayout::scalar(
                        types.layout(element).size * (count as usize).next_power_of_two(),
                    ),
                ),
                (op::TYPE_ARRAY, &[id, element, length]) => {
                    let (element, length) =
                        (types.layout(element), constants.get(&length).unwrap_or(&0));
                    (
                        id,
                        TypeLayout {
                            size: element.size * length,
                            ..element
                        },
                    )
                }
                (op::TYPE_STRUCT, &[id, ref members @ ..]) => {
                    (id, types.structure(members, packed.contains(&id)))
                }
                (op::TYPE_POINTER, &[id, storage, target]) => {
                    types.pointers.insert(id, (storage, target));
                    continue;
                }
                (op::CONSTANT, &[_, id, value, ..]) => {
                    constants.insert(id, value as usize);
                    continue;
                }
                (op::DECORATE, &[id, DECORATION_PACKED]) => {
                    packed.insert(id);
                    continue;
                }
                _ => continue,
            };
            types.layouts.insert(id, layout);
        }
        types
    }

    /// A type with no layout of its own is a pointer or a handle.
    fn layout(&self, id: u32) -> TypeLayout {
        self.layouts
            .get(&id)
            .copied()
            .unwrap_or(TypeLayout::scalar(size_of::<usize>()))
    }

    fn structure(&self, members: &[u32], packed: bool) -> TypeLayout {
        let mut whole = TypeLayout::scalar(0);
        for member in members.iter().map(|&member| self.layout(member)) {
            let alignment = if packed { 1 } else { member.alignment };
            whole.size = whole.size.next_multiple_of(alignment) + member.size;
            whole.alignment = whole.alignment.max(alignment);
        }
        TypeLayout {
            size: whole.size.next_multiple_of(whole.alignment),
            ..whole
        }
    }

    fn parameter(&self, id: u32) -> Parameter {
        match self.pointers.get(&id) {
            Some((STORAGE_WORKGROUP, _)) => Parameter::Local,
            // A structure that is passed by value.
            Some(&(STORAGE_FUNCTION, target)) => Parameter::Value(self.layout(target).size),
            Some(_) => Parameter::Pointer,
            None => Parameter::Value(self.layout(id).size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(instructions: &[(u16, &[u32])]) -> Vec<u8> {
        let mut words = vec![MAGIC, 0x1_0000, 0, 100, 0];
        for &(opcode, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | u32::from(opcode));
            words.extend(operands);
        }
        words.into_iter().flat_map(u32::to_ne_bytes).collect()
    }

    #[test]
    fn a_signature_has_the_kind_and_size_of_each_parameter() {
        let module = assemble(&[
            (op::ENTRY_POINT, &[6, 20, u32::from_le_bytes(*b"add\0")]),
            (op::EXECUTION_MODE, &[20, MODE_SUBGROUP_SIZE, 16]),
            (op::TYPE_INT, &[1, 8, 0]),
            (op::TYPE_FLOAT, &[2, 32]),
            (op::TYPE_VECTOR, &[3, 2, 3]),
            (op::TYPE_STRUCT, &[4, 1, 3, 1]),
            (op::TYPE_POINTER, &[5, 5, 2]),
            (op::TYPE_POINTER, &[6, STORAGE_WORKGROUP, 2]),
            (op::TYPE_POINTER, &[7, STORAGE_FUNCTION, 4]),
            (op::FUNCTION, &[0, 20, 0, 0]),
            (op::FUNCTION_PARAMETER, &[5, 21]),
            (op::FUNCTION_PARAMETER, &[6, 22]),
            (op::FUNCTION_PARAMETER, &[7, 23]),
            (op::FUNCTION_PARAMETER, &[2, 24]),
            (op::FUNCTION, &[0, 30, 0, 0]),
            (op::FUNCTION_PARAMETER, &[2, 31]),
        ]);
        let parameters = vec![
            Parameter::Pointer,
            Parameter::Local,
            Parameter::Value(48),
            Parameter::Value(4),
        ];
        let expected = Signature {
            name: c"add".into(),
            parameters,
            group_size: [0; 3],
            subgroup_size: 16,
        };
        assert_eq!(Spirv::parse(&module).unwrap().kernels(), [expected]);
    }

    #[test]
    fn only_the_given_constants_are_specialized() {
        let module = |flag, number: [u32; 2]| {
            assemble(&[
                (op::DECORATE, &[3, DECORATION_SPEC_ID, 0]),
                (op::DECORATE, &[4, DECORATION_SPEC_ID, 1]),
                (op::DECORATE, &[5, DECORATION_SPEC_ID, 2]),
                (op::TYPE_BOOL, &[1]),
                (op::TYPE_INT, &[2, 64, 0]),
                (flag, &[1, 3]),
                (op::SPEC_CONSTANT, &[2, 4, number[0], number[1]]),
                (op::SPEC_CONSTANT, &[2, 5, 9, 9]),
            ])
        };
        let mut spirv = Spirv::parse(&module(op::SPEC_CONSTANT_FALSE, [0, 0])).unwrap();
        spirv.specialize(|id, size| (id < 2).then(|| (1..=size as u8).collect()));
        assert_eq!(
            spirv.to_bytes(),
            module(op::SPEC_CONSTANT_TRUE, [0x0403_0201, 0x0807_0605])
        );
    }

    #[test]
    fn a_damaged_module_is_refused() {
        let module = assemble(&[(op::TYPE_INT, &[1, 8, 0])]);
        assert!(Spirv::parse(&module[..module.len() - 4]).is_err());
        assert!(Spirv::parse(b"this is not SPIR-V at al").is_err());
    }
}
