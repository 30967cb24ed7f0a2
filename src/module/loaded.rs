//! Asks the system's loader about the libraries that it has loaded.

use object::NativeEndian;
use object::elf::{DT_GNU_HASH, DT_HASH, DT_NULL, DT_STRTAB, DT_SYMTAB, FileHeader64, Sym64};
use object::read::elf::{GnuHashTable, HashTable, Sym};
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

type Header = FileHeader64<NativeEndian>;

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    _name: usize,
    dynamic: *const [usize; 2],
}

/// # Safety
/// `name` is NULL or a C string.
unsafe fn path_of(name: *const c_char) -> Option<PathBuf> {
    // SAFETY: by the caller's promise.
    Some(OsStr::from_bytes(unsafe { CStr::from_ptr(name.as_ref()?) }.to_bytes()).into())
}

/// The file of each library, in the order that they were loaded.
pub(crate) fn files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    // SAFETY: the loader's names are C strings.
    each_library(|library| files.extend(unsafe { path_of(library.dlpi_name) }));
    files
}

/// The file of the library that holds `address`.
pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a `Dl_info`, whose name stays NULL or becomes a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        path_of(info.dli_fname)
    }
}

/// `visit` runs under the loader's lock.
fn each_library<F: FnMut(&libc::dl_phdr_info)>(mut visit: F) {
    unsafe extern "C" fn forward<F: FnMut(&libc::dl_phdr_info)>(
        library: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one library, and passes on the closure below.
        unsafe { (*visit.cast::<F>())(&*library) };
        0
    }
    // SAFETY: `forward::<F>` expects this closure.
    unsafe { libc::dl_iterate_phdr(Some(forward::<F>), (&raw mut visit).cast()) };
}

/// The names of the symbols that the library defines, read from memory, since its file may have
/// been replaced.
///
/// # Safety
/// `handle` is `dlopen`'s, for a library that is never closed.
pub(super) unsafe fn exports(handle: *mut c_void) -> Option<Vec<&'static [u8]>> {
    let mut map = std::ptr::null::<LinkMap>();
    // SAFETY: by the caller's promise, the loader keeps the map. The library's dynamic section ends
    // with DT_NULL, and its tables are the ones that the loader itself reads.
    unsafe {
        libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
        let map = map.as_ref()?;
        let table = |tag: u32| {
            let entries = (0..).map(|at| *map.dynamic.add(at));
            let mut entries = entries.take_while(|entry| entry[0] != DT_NULL as usize);
            let [_, address] = entries.find(|entry| entry[0] == tag as usize)?;
            // The loader relocates the addresses in place only if the section is writable.
            rest_of_segment(if address < map.base { map.base + address } else { address })
        };
        let count = match table(DT_HASH) {
            Some(hash) => {
                HashTable::<Header>::parse(NativeEndian, hash).ok()?.symbol_table_length()
            }
            None => {
                let hash = GnuHashTable::<Header>::parse(NativeEndian, table(DT_GNU_HASH)?).ok()?;
                hash.symbol_table_length(NativeEndian).unwrap_or(0)
            }
        };
        let (symbols, names) = (table(DT_SYMTAB)?, table(DT_STRTAB)?);
        let (symbols, _) =
            object::slice_from_bytes::<Sym64<NativeEndian>>(symbols, count as usize).ok()?;
        let name = |symbol: &Sym64<NativeEndian>| {
            let start = names.get(symbol.st_name(NativeEndian) as usize..)?;
            Some(CStr::from_bytes_until_nul(start).ok()?.to_bytes())
        };
        symbols.iter().filter(|symbol| !symbol.is_undefined(NativeEndian)).map(name).collect()
    }
}

/// The bytes from `address` to the end of the loaded segment that it is in.
///
/// # Safety
/// That segment is readable, and is never unmapped.
unsafe fn rest_of_segment(address: usize) -> Option<&'static [u8]> {
    let mut found = None;
    each_library(|library| {
        // SAFETY: the loader's array has that many headers.
        let segments =
            unsafe { slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
        for segment in segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD) {
            let start = library.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            let end = start + segment.p_memsz as usize;
            found = found.or((start..end).contains(&address).then_some(end));
        }
    });
    // SAFETY: by the caller's promise.
    found.map(|end| unsafe { slice::from_raw_parts(address as *const u8, end - address) })
}
