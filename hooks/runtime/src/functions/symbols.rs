//! The names of the functions in an executable or a library.

use std::error::Error;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use object::{Object, ObjectSymbol, SymbolKind};

use super::fortran;

pub struct Symbols {
    file: Mmap,
    /// The functions, sorted by address.
    functions: Vec<FunctionSymbol>,
    /// The symbol table names a Fortran source file, or a Fortran compiler's runtime.
    pub has_fortran: bool,
}

struct FunctionSymbol {
    code: Range<u64>,
    /// Where the name's bytes lie in the file.
    name: Range<usize>,
}

impl Symbols {
    pub fn open(path: &Path) -> Result<Self, Box<dyn Error>> {
        // SAFETY: the process has this file mapped already, so it had better not change.
        let file = unsafe { Mmap::map(&File::open(path)?)? };
        let object = object::File::parse(&*file).map_err(|error| error.to_string())?;
        let symbols = object.symbols().chain(object.dynamic_symbols());
        let symbols =
            symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
        let function = |symbol: object::Symbol| {
            let name = symbol.name_bytes().ok()?;
            let start = name.as_ptr().addr().checked_sub(file.as_ptr().addr())?;
            Some(FunctionSymbol {
                code: symbol.address()..symbol.address().saturating_add(symbol.size().max(1)),
                name: start..start + name.len(),
            })
        };
        let mut functions: Vec<_> = symbols.filter_map(function).collect();
        // Of several names for one function the shortest is taken, which is seldom an alias.
        functions.sort_by_key(|function| (function.code.start, function.name.len()));
        functions.dedup_by_key(|function| function.code.start);
        let has_fortran = object
            .symbols()
            .chain(object.dynamic_symbols())
            .any(|symbol| {
                let name = symbol.name().unwrap_or_default();
                match symbol.kind() {
                    SymbolKind::File => fortran::is_source(name),
                    _ => fortran::is_runtime_symbol(name),
                }
            });
        Ok(Self {
            file,
            functions,
            has_fortran,
        })
    }

    /// The symbol of the function that holds `address`.
    pub fn name(&self, address: u64) -> Option<String> {
        let after = self
            .functions
            .partition_point(|function| function.code.start <= address);
        let function = self.functions[..after]
            .last()
            .filter(|function| function.code.contains(&address))?;
        Some(String::from_utf8_lossy(self.file.get(function.name.clone())?).into_owned())
    }
}
