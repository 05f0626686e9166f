//! The executable or library that an address lies in.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::path::PathBuf;

use hashbrown::HashMap;
use zescore_adapter::definitions::{Region, RegionId, Role};

use super::debug::{DebugInformation, Frame};
use super::symbols::Symbols;
use super::{fortran, hidden};
use crate::linker;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    /// The first instruction of an instrumented function.
    Entry(usize),
    /// An instruction that makes a call, in a function and those inlined into it.
    Call(usize),
    /// The same instruction, as the place from which the call with this region is made.
    Place(usize, RegionId),
}

#[derive(Default)]
pub struct Modules {
    /// How many objects the process had unloaded when these were opened.
    unloads: u64,
    /// The modules, by how far each lies from the addresses in its file.
    by_bias: HashMap<usize, Module>,
}

struct Module {
    name: String,
    path: PathBuf,
    symbols: OnceCell<Option<Symbols>>,
    debug: OnceCell<Option<DebugInformation>>,
}

impl Modules {
    /// Whether `code` is a function that has no symbol in its file.
    pub fn is_nameless(&mut self, code: Code) -> bool {
        let name = |(module, offset): (&Module, _)| module.symbols()?.name(offset);
        matches!(code, Code::Entry(address) if self.at(address).and_then(name).is_none())
    }

    /// Gives the regions at `code`. `exported` is the name that the dynamic linker has for the
    /// code, if any.
    pub fn regions(&mut self, code: Code, exported: Option<String>) -> Vec<Region> {
        let (Code::Entry(address) | Code::Call(address) | Code::Place(address, _)) = code;
        match (code, self.at(address)) {
            (Code::Entry(_), Some((module, offset))) => vec![module.function(offset, exported)],
            (Code::Entry(_), None) => vec![Region::new(&format!("{address:#x}"), Role::Function)],
            (Code::Call(_), Some((module, offset))) => module.callers(offset),
            _ => Vec::new(),
        }
    }

    /// The innermost function at `address`, with the line there.
    pub fn place(&mut self, address: usize) -> Option<Region> {
        let (module, offset) = self.at(address)?;
        let frame = module.frames(offset).into_iter().next().unwrap_or_default();
        let name = frame.name.or_else(|| module.symbols()?.name(offset))?;
        Some(Region {
            lines: [frame.line, 0],
            ..module.region(&name, frame.file, Role::Caller)
        })
    }

    /// The file and the line of the call at `address`, if that is in the program's own source.
    pub fn place_in_program(&mut self, address: usize) -> Option<(String, u32)> {
        let (module, offset) = self
            .at(address)
            .filter(|(it, _)| !hidden::is_hidden_file(&it.name))?;
        let is_wrapper = |name: &String| hidden::takes_a_lambda(&Region::kernel(name).name);
        let tells = |frame: &Frame| {
            frame.line > 0
                && !hidden::is_hidden(frame)
                && !frame.name.as_ref().is_some_and(is_wrapper)
        };
        let frame = module.frames(offset).into_iter().find(tells)?;
        Some((frame.file?, frame.line))
    }

    /// The module that holds `address`, and that address in its file.
    fn at(&mut self, address: usize) -> Option<(&Module, u64)> {
        let found = linker::objects(|it| it.holds(address).then(|| (it.bias(), it.unloads())));
        let (bias, unloads) = found.into_iter().flatten().next()?;
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.by_bias.clear();
        }
        let module = self.by_bias.entry(bias);
        let offset = address.wrapping_sub(bias) as u64;
        Some((module.or_insert_with(|| Module::at(address)), offset))
    }
}

impl Module {
    /// Finds the module in `/proc/self/maps`. The kernel knows the file even if it was opened by a
    /// relative name, or is the executable.
    fn at(address: usize) -> Self {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let path = String::from_utf8_lossy(&maps)
            .lines()
            .find_map(|line| mapped_file(line, address))
            .unwrap_or_default();
        Self {
            name: path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            path,
            symbols: OnceCell::new(),
            debug: OnceCell::new(),
        }
    }

    fn symbols(&self) -> Option<&Symbols> {
        let unreadable =
            |error: &_| log::warn!("cannot read the symbols of {:?}: {error}", self.path);
        self.symbols
            .get_or_init(|| Symbols::open(&self.path).inspect_err(unreadable).ok())
            .as_ref()
    }

    fn frames(&self, offset: u64) -> Vec<Frame> {
        let debug = self
            .debug
            .get_or_init(|| DebugInformation::open(&self.path));
        debug
            .as_ref()
            .map_or_else(Vec::new, |debug| debug.frames(offset))
    }

    fn function(&self, offset: u64, exported: Option<String>) -> Region {
        let symbols = self.symbols();
        let name = symbols
            .and_then(|symbols| symbols.name(offset))
            .or(exported);
        let name = name.unwrap_or_else(|| format!("{}+{offset:#x}", self.name));
        let outermost = self.frames(offset).pop();
        let (file, line) = outermost.map_or((None, 0), |frame| (frame.file, frame.line));
        Region {
            lines: [line, 0],
            ..self.region(&name, file, Role::Function)
        }
    }

    fn region(&self, symbol: &str, file: Option<String>, role: Role) -> Region {
        let is_fortran = match &file {
            Some(file) => fortran::is_source(file),
            None => self.symbols().is_some_and(|symbols| symbols.has_fortran),
        };
        let named = fortran::name(symbol, is_fortran).map(|name| Region {
            symbol: Some(symbol.to_owned()),
            ..Region::new(&name, role)
        });
        Region {
            file,
            ..named.unwrap_or_else(|| Region::function(symbol, role))
        }
    }

    fn callers(&self, offset: u64) -> Vec<Region> {
        if hidden::is_hidden_file(&self.name) {
            return Vec::new();
        }
        let symbols = self.symbols();
        let mut frames = self.frames(offset);
        let mut outermost = frames.pop().unwrap_or_default();
        let symbol = || symbols.and_then(|symbols| symbols.name(offset));
        // Without a symbol, the place of the call is all that tells one function from another.
        outermost.name = outermost
            .name
            .or_else(symbol)
            .or_else(|| Some(format!("{}+{offset:#x}", self.name)));
        frames.push(outermost);

        let shown = frames.into_iter().rev().filter(|it| !hidden::is_hidden(it));
        let region = |frame: Frame| Some(self.region(&frame.name?, frame.file, Role::Caller));
        shown.filter_map(region).collect()
    }
}

/// The file in a line of `/proc/self/maps`, if that line covers `address`.
fn mapped_file(line: &str, address: usize) -> Option<PathBuf> {
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    range
        .contains(&address)
        .then_some(line[line.find('/')?..].into())
}

/// Gives a function's name by `dladdr`. In an executable that is not position-independent, a
/// library's function may have the address of its stub. Only the dynamic linker knows the name of
/// that.
pub fn exported_name(code: Code) -> Option<String> {
    let Code::Entry(address) = code else {
        return None;
    };
    // SAFETY: all zeros are a valid `Dl_info`, and a name that the call finds is terminated.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as _, &mut info);
        let is_exact = info.dli_saddr.addr() == address && !info.dli_sname.is_null();
        is_exact.then(|| {
            CStr::from_ptr(info.dli_sname)
                .to_string_lossy()
                .into_owned()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapped_file_may_have_blanks_in_its_name() {
        let line = "7f10-7f20 r-xp 00001000 fd:01 42     /opt/my app/lib a.so";
        assert_eq!(
            mapped_file(line, 0x7f1f),
            Some("/opt/my app/lib a.so".into())
        );
        assert_eq!(mapped_file(line, 0x7f20), None);
    }

    #[test]
    fn a_function_of_this_executable_is_found_by_its_address() {
        let code = Code::Entry(mapped_file as *const () as usize);
        let regions = Modules::default().regions(code, None);
        assert!(regions[0].name.contains("mapped_file"), "{regions:?}");
    }
}
