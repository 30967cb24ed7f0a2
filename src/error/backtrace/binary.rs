//! Finds the loaded executable or library that holds an address, and reads it in memory.

use crate::sync::{NoFork, OnceCell};
use object::NativeEndian;
use object::elf::{DT_GNU_HASH, DT_HASH, DT_STRTAB, DT_SYMTAB, FileHeader64, Sym64};
use object::read::elf::{GnuHashTable, HashTable, Sym};
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A loaded file. It can be compared at any time, but read only while one of its frames is on this
/// thread's stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Binary {
    pub(super) start: usize,
    end: usize,
    /// What loading added to the addresses in the file.
    pub(super) bias: usize,
    /// The addresses of its name and of its dynamic section, or 0.
    name: usize,
    dynamic: usize,
    /// A hash of its headers and build id. All else can repeat when a file is unloaded and another
    /// takes its place.
    fingerprint: u64,
}

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: usize,
    dynamic: usize,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: usize,
    end: usize,
    map: *const LinkMap,
    rest: [u64; 8],
}

type FindObject = unsafe extern "C" fn(address: usize, found: *mut Found) -> c_int;

/// From glibc 2.35. It takes no lock, so it is quick and is safe in a forked child.
static FIND_OBJECT: OnceCell<Option<FindObject>> = OnceCell::new();

/// Called at load, since `dlsym` waits for any library's initialiser that is running, and that may
/// be waiting for the thread which raises an error.
pub(super) fn prepare() {
    // SAFETY: the symbol is absent, or is a function with that signature.
    FIND_OBJECT.get_or_init(|| unsafe {
        let find = libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr());
        // Leaves no stale message for the host's next `dlerror`.
        libc::dlerror();
        std::mem::transmute(find)
    });
}

impl Binary {
    /// # Safety
    /// `address` is that of a frame on this thread's stack. Once that frame has returned, the
    /// result is only compared.
    pub(super) unsafe fn containing(address: usize) -> Option<Self> {
        // Smaller than any page, so an aligned block of this size lies within one.
        const HASHED: usize = 1024;
        let binary = Self::find(address)?;
        if binary.is_tenon() || binary.is_program() {
            // These two are never unloaded.
            return Some(binary);
        }
        let seed = foldhash::SharedSeed::global_fixed();
        let mut hasher = foldhash::fast::FoldHasher::with_seed(0, seed);
        // SAFETY: the file has a frame on this stack, so its first page is mapped.
        hasher.write(unsafe { &*((binary.start & !(HASHED - 1)) as *const [u8; HASHED]) });
        Some(Self { fingerprint: hasher.finish(), ..binary })
    }

    fn find(address: usize) -> Option<Self> {
        let Some(Some(find)) = FIND_OBJECT.get() else { return Self::search(address) };
        let mut found = Found { flags: 0, start: 0, end: 0, map: std::ptr::null(), rest: [0; 8] };
        // SAFETY: `found` is writable, and on success its map is live.
        let map = unsafe { (find(address, &mut found) == 0).then(|| &*found.map) }?;
        let LinkMap { bias, name, dynamic } = *map;
        Some(Self { start: found.start, end: found.end, bias, name, dynamic, fingerprint: 0 })
    }

    fn search(address: usize) -> Option<Self> {
        unsafe extern "C" fn visit(
            info: *mut libc::dl_phdr_info,
            _: usize,
            data: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes a loaded file, and `data` is the pair below.
            let (info, headers, (address, found)) = unsafe {
                let headers =
                    std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                (&*info, headers, &mut *data.cast::<(usize, Option<Binary>)>())
            };
            let bias = info.dlpi_addr as usize;
            let spans = |kind| {
                headers.iter().filter(move |header| header.p_type == kind).map(|header| {
                    let start = bias.wrapping_add(header.p_vaddr as usize);
                    start..start + header.p_memsz as usize
                })
            };
            let binary = Binary {
                start: spans(libc::PT_LOAD).next().map_or(0, |span| span.start),
                end: spans(libc::PT_LOAD).next_back().map_or(0, |span| span.end),
                bias,
                name: info.dlpi_name.expose_provenance(),
                dynamic: spans(libc::PT_DYNAMIC).next().map_or(0, |span| span.start),
                fingerprint: 0,
            };
            *found = binary.contains(*address).then_some(binary);
            found.is_some().into()
        }
        // `fork` would leave the loader's lock held.
        let (_no_fork, mut data) = (NoFork::new(), (address, None));
        // SAFETY: `visit` receives the pair that it expects.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut data).cast()) };
        data.1
    }

    pub(super) fn contains(&self, address: usize) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub(super) fn is_tenon(&self) -> bool {
        self.contains(Self::search as fn(_) -> _ as usize)
    }

    pub(super) fn is_program(&self) -> bool {
        self.raw_name().is_empty()
    }

    fn raw_name(&self) -> &CStr {
        // SAFETY: the loader keeps a file's name while the file is loaded.
        unsafe { if self.name == 0 { c"" } else { CStr::from_ptr(self.name as *const c_char) } }
    }

    /// The name that it was loaded by, which may mean another file by now. `None` for the program.
    pub(super) fn name(&self) -> Option<PathBuf> {
        (!self.is_program()).then(|| OsStr::from_bytes(self.raw_name().to_bytes()).into())
    }

    /// The table that an entry of the dynamic section points at, and all that follows it.
    fn table(&self, tag: u32) -> Option<&[u8]> {
        let entries = std::ptr::NonNull::new(self.dynamic as *mut [usize; 2])?;
        // SAFETY: the section ends with a zero tag. A table does not say where it ends, so the
        // file's end stands in, and only the table's own bytes are read.
        unsafe {
            let entries = (0..).map(|at| entries.add(at).read());
            let [_, value] =
                entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag as usize)?;
            // Most loaders relocate these entries, and some do not.
            let places = [value, value.wrapping_add(self.bias)];
            let start = places.into_iter().find(|&start| self.contains(start))?;
            Some(std::slice::from_raw_parts(start as *const u8, self.end - start))
        }
    }

    /// The exported function that holds `address`. Unlike `dladdr`, this takes no lock.
    pub(super) fn export_at(&self, address: usize) -> Option<&[u8]> {
        type Header = FileHeader64<NativeEndian>;
        let count = match self.table(DT_GNU_HASH) {
            Some(table) => GnuHashTable::<Header>::parse(NativeEndian, table)
                .ok()?
                .symbol_table_length(NativeEndian)?,
            None => HashTable::<Header>::parse(NativeEndian, self.table(DT_HASH)?)
                .ok()?
                .symbol_table_length(),
        };
        let symbols: &[Sym64<NativeEndian>] =
            object::slice_from_bytes(self.table(DT_SYMTAB)?, count as usize).ok()?.0;
        let offset = address.wrapping_sub(self.bias) as u64;
        let symbol = symbols.iter().find(|symbol| {
            offset.wrapping_sub(symbol.st_value(NativeEndian)) < symbol.st_size(NativeEndian)
        })?;
        let name = self.table(DT_STRTAB)?.get(symbol.st_name(NativeEndian) as usize..)?;
        name.split(|&byte| byte == 0).next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_searching_agree() {
        let address = libc::qsort as *const () as usize;
        let (quick, slow) = (Binary::find(address).unwrap(), Binary::search(address).unwrap());
        assert_eq!((quick.bias, quick.dynamic), (slow.bias, slow.dynamic));
        assert!(slow.name().unwrap().to_str().unwrap().contains("libc"));
        assert_eq!(slow.export_at(address), Some(&b"qsort"[..]));
        assert!(Binary::search(8).is_none());
    }
}
