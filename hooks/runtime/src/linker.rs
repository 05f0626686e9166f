//! The objects that the dynamic linker has loaded, and what their imports are bound to.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

/// An executable or a shared library.
pub struct LoadedObject(dl_phdr_info);

/// A pointer in an object that the dynamic linker sets to a function of another one.
pub struct Import<'a> {
    name: *const c_char,
    pub is_weak: bool,
    slot: &'a AtomicUsize,
    object: &'a LoadedObject,
}

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// Looks at each object, in the order of loading. `look` must not call the dynamic linker.
pub fn objects<T>(mut look: impl FnMut(LoadedObject) -> T) -> Vec<T> {
    type Visitor<'a> = &'a mut dyn FnMut(LoadedObject);
    unsafe extern "C" fn call(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the linker passes a valid description, and `visit` is the closure below.
        unsafe { (*visit.cast::<Visitor>())(LoadedObject(*info)) };
        0
    }
    let mut found = Vec::new();
    let mut visit: Visitor = &mut |object| found.push(look(object));
    // SAFETY: `call` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
    found
}

/// The objects that have been loaded since the last call. The first is the one that was asked for.
///
/// # Safety
/// The dynamic linker is running constructors on this thread, and the objects are dropped before
/// that ends. Until then it has relocated them all, and unloads none.
pub unsafe fn new_objects() -> Vec<LoadedObject> {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    unsafe extern "C" fn count(info: *mut dl_phdr_info, _: usize, loads: *mut c_void) -> c_int {
        // SAFETY: the linker passes a valid description, and `loads` is the number below.
        unsafe { *loads.cast() = (*info).dlpi_adds };
        1
    }
    let mut loads = 0u64;
    // SAFETY: `count` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(count), (&raw mut loads).cast()) };
    match (loads - LOADS.swap(loads, SeqCst)) as usize {
        0 => Vec::new(),
        new => {
            let mut all = objects(|object| object);
            all.split_off(all.len().saturating_sub(new))
        }
    }
}

/// Whether the program has loaded objects into a namespace of their own, with `dlmopen`.
pub fn has_other_namespaces() -> bool {
    let loaded = objects(|LoadedObject(info)| info.dlpi_adds.wrapping_sub(info.dlpi_subs));
    loaded
        .first()
        .is_some_and(|&all| all != loaded.len() as u64)
}

impl LoadedObject {
    /// The object's file name, which is empty for the executable.
    pub fn file(&self) -> &CStr {
        // SAFETY: the name is terminated, and lasts as long as the object.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    /// How far the object lies from the addresses in its file.
    pub fn bias(&self) -> usize {
        self.0.dlpi_addr as usize
    }

    /// How many objects the process has unloaded so far.
    pub fn unloads(&self) -> u64 {
        self.0.dlpi_subs
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segment_at(libc::PT_LOAD, address).is_some()
    }

    /// The imports that are bound to a whole symbol, with no offset.
    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        const NAMES: u64 = 5;
        const SYMBOLS: u64 = 6;
        /// The tags of a table of relocations, and of its size.
        const RELOCATIONS: [(u64, u64); 2] = [(7, 8), (23, 2)];
        /// These are `R_X86_64_64`, `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`.
        const POINTERS: [u32; 3] = [1, 6, 7];
        const WEAK: u8 = 2;

        let (names, symbols) = (self.table(NAMES), self.table(SYMBOLS));
        let relocations = RELOCATIONS.into_iter().filter_map(|(table, bytes)| {
            let (first, count) = (
                self.table(table)?,
                self.entry(bytes)? / size_of::<Relocation>(),
            );
            // SAFETY: the dynamic linker has read the same table.
            Some(unsafe { std::slice::from_raw_parts(first as *const Relocation, count) })
        });
        let pointers = relocations
            .flatten()
            .filter(|it| POINTERS.contains(&it.kind) && it.addend == 0 && it.offset % 8 == 0);
        pointers.filter_map(move |relocation| {
            // SAFETY: the dynamic linker has followed the same indices, and the slot is aligned.
            let (symbol, slot) = unsafe {
                (
                    &*(symbols? as *const Elf64_Sym).add(relocation.symbol as usize),
                    AtomicUsize::from_ptr((self.bias() + relocation.offset) as *mut usize),
                )
            };
            (symbol.st_shndx == 0).then_some(Import {
                name: (names? + symbol.st_name as usize) as *const c_char,
                is_weak: symbol.st_info >> 4 == WEAK,
                slot,
                object: self,
            })
        })
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        // SAFETY: the description has this many headers.
        let all = unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        all.iter().filter(move |segment| segment.p_type == kind)
    }

    fn segment_at(&self, kind: u32, address: usize) -> Option<&Elf64_Phdr> {
        let offset = address.wrapping_sub(self.bias()) as u64;
        self.segments(kind)
            .find(|it| offset.wrapping_sub(it.p_vaddr) < it.p_memsz)
    }

    /// The value of an entry in the dynamic section.
    fn entry(&self, tag: u64) -> Option<usize> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        let first = (self.bias() + section.p_vaddr as usize) as *const [u64; 2];
        // SAFETY: the segment is mapped, and consists of such pairs.
        let entries = unsafe { std::slice::from_raw_parts(first, section.p_memsz as usize / 16) };
        let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
        entries.find_map(|entry| (entry[0] == tag).then_some(entry[1] as usize))
    }

    /// Gives the address of a table that the dynamic section names. The dynamic linker adds the
    /// bias there only if the section is writable.
    fn table(&self, tag: u64) -> Option<usize> {
        let address = self.entry(tag)?;
        Some(if self.holds(address) {
            address
        } else {
            address.wrapping_add(self.bias())
        })
    }
}

impl Import<'_> {
    pub fn name(&self) -> &CStr {
        // SAFETY: the name is terminated, and lasts as long as the object.
        unsafe { CStr::from_ptr(self.name) }
    }

    pub fn object(&self) -> &LoadedObject {
        self.object
    }

    /// The address of the pointer itself.
    pub fn slot(&self) -> *mut c_void {
        self.slot.as_ptr().cast()
    }

    /// What the pointer is set to now.
    pub fn target(&self) -> *mut c_void {
        self.slot.load(SeqCst) as *mut c_void
    }

    /// # Safety
    /// `target` has to do what the object expects of the symbol, or be null for a weak one.
    pub unsafe fn bind(&self, target: *const c_void) {
        const PAGE: usize = 4096;
        let (object, address) = (self.object, self.slot.as_ptr().addr());
        let is_writable = |it: &Elf64_Phdr| it.p_flags & libc::PF_W != 0;
        if !object
            .segment_at(libc::PT_LOAD, address)
            .is_some_and(is_writable)
        {
            return;
        }
        // The dynamic linker has made the whole pages of this segment read-only.
        let page = address & !(PAGE - 1);
        let is_read_only = object.segments(libc::PT_GNU_RELRO).any(|it| {
            let start = object.bias() + it.p_vaddr as usize;
            start < page + PAGE && page + PAGE <= start + it.p_memsz as usize
        });
        // SAFETY: the page is the object's, and gets its protection back.
        let protect =
            |access| !is_read_only || unsafe { libc::mprotect(page as _, PAGE, access) } == 0;
        if protect(libc::PROT_READ | libc::PROT_WRITE) {
            self.slot.store(target.addr(), SeqCst);
            protect(libc::PROT_READ);
        }
    }
}
