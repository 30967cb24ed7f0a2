//! Reads the program and its libraries where the loader has mapped them. Their files may have been
//! replaced since.

use super::Library;
use crate::sync::{NoFork, OnceCell};
use object::elf::{DT_GNU_HASH, DT_HASH, DT_NULL, DT_STRSZ, DT_STRTAB, DT_SYMTAB, Sym64};
use object::read::elf::Sym;
use object::{NativeEndian, Pod};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::hash::Hasher;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// An executable or library that stays loaded for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct LoadedFile<'a> {
    start: usize,
    end: usize,
    map: LinkMap,
    loaded: PhantomData<&'a ()>,
}

/// Tells a loaded file from any other, also after it has been unloaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileIdentity {
    start: usize,
    end: usize,
    /// A hash of its headers and build id, since another file may be loaded at the same addresses.
    hash: u64,
}

/// A symbol that a file defines for others.
pub(crate) struct Export<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) addresses: Range<usize>,
}

/// The start of glibc's `struct link_map`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LinkMap {
    bias: usize,
    name: *const c_char,
    /// The address of the dynamic section, or 0.
    pub(super) dynamic: usize,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct DlFindObject {
    flags: u64,
    start: usize,
    end: usize,
    map: *const LinkMap,
    rest: [u64; 8],
}

type FindObject = unsafe extern "C" fn(address: usize, found: *mut DlFindObject) -> c_int;

/// From glibc 2.35. It takes no lock, so it is quick and is safe in a forked child.
static FIND_OBJECT: OnceCell<Option<FindObject>> = OnceCell::new();

/// Called at load, since `dlsym` waits for any library's initialiser that is running, and that may
/// be waiting for a thread which raises an error.
pub(crate) fn prepare() {
    // SAFETY: `FindObject` is glibc's signature for this function.
    FIND_OBJECT.get_or_init(|| unsafe { Library::GLOBAL.function("_dl_find_object") });
}

/// The name of each library, in the order that they were loaded.
pub(crate) fn loaded_paths() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for_each_file(&mut |file| paths.extend(file.path().map(Path::to_owned)));
    paths
}

/// `visit` runs under the loader's lock, which keeps each file loaded meanwhile.
fn for_each_file(mut visit: &mut dyn FnMut(LoadedFile<'_>)) {
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` is the address of `visit`, which nothing else uses meanwhile.
        let visit = unsafe { &mut *data.cast::<&mut dyn FnMut(LoadedFile<'_>)>() };
        // SAFETY: the loader passes the description of a loaded file.
        let info = unsafe { &*info };
        // SAFETY: the description points at this many program headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let bias = info.dlpi_addr as usize;
        let segments = |kind| {
            headers.iter().filter(move |header| header.p_type == kind).map(|header| {
                let start = bias.wrapping_add(header.p_vaddr as usize);
                start..start + header.p_memsz as usize
            })
        };
        let start_of = |kind| segments(kind).next().map_or(0, |segment| segment.start);
        visit(LoadedFile {
            start: start_of(libc::PT_LOAD),
            end: segments(libc::PT_LOAD).next_back().map_or(0, |segment| segment.end),
            map: LinkMap { bias, name: info.dlpi_name, dynamic: start_of(libc::PT_DYNAMIC) },
            loaded: PhantomData,
        });
        0
    }
    // A forked child would find the loader's lock held.
    let _no_fork = NoFork::new();
    // SAFETY: `step` receives the closure that it expects.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

/// An address in this library.
fn own_address() -> usize {
    prepare as fn() as usize
}

impl<'a> LoadedFile<'a> {
    /// # Safety
    /// The file that holds `address`, if there is one, stays loaded for `'a`.
    #[inline]
    pub(crate) unsafe fn containing(address: usize) -> Option<Self> {
        let Some(Some(find)) = FIND_OBJECT.get() else {
            // SAFETY: the file stays loaded for `'a`, as this function requires.
            return unsafe { Self::search(address) };
        };
        let mut found =
            DlFindObject { flags: 0, start: 0, end: 0, map: std::ptr::null(), rest: [0; 8] };
        // SAFETY: `found` is writable, and on success its map is live.
        let map = unsafe {
            if find(address, &mut found) != 0 {
                return None;
            }
            *found.map
        };
        Some(Self { start: found.start, end: found.end, map, loaded: PhantomData })
    }

    /// `containing` for glibc before 2.35, by visiting every file.
    ///
    /// # Safety
    /// As for `containing`.
    unsafe fn search(address: usize) -> Option<Self> {
        let mut found = None;
        for_each_file(&mut |file @ LoadedFile { start, end, map, .. }| {
            if file.contains(address) {
                found = Some(Self { start, end, map, loaded: PhantomData });
            }
        });
        found
    }

    pub(crate) fn tenon() -> Option<Self> {
        // SAFETY: this library is never unloaded.
        unsafe { Self::containing(own_address()) }
    }

    #[inline]
    pub(crate) fn contains(&self, address: usize) -> bool {
        (self.start..self.end).contains(&address)
    }

    #[inline]
    pub(crate) fn is_tenon(&self) -> bool {
        self.contains(own_address())
    }

    pub(crate) fn start(&self) -> usize {
        self.start
    }

    /// What loading added to the addresses in the file.
    pub(crate) fn bias(&self) -> usize {
        self.map.bias
    }

    /// The name that it was loaded by, which may mean another file by now. `None` for the program.
    pub(crate) fn path(&self) -> Option<&'a Path> {
        // SAFETY: the loader keeps a file's name while the file is loaded.
        let name = unsafe { super::c_bytes(self.map.name) }?;
        (!name.is_empty()).then(|| super::path(name))
    }

    pub(crate) fn identity(&self) -> FileIdentity {
        // Smaller than any page, so the block of this size at `start` is mapped.
        const HASHED: usize = 1024;
        let seed = foldhash::SharedSeed::global_fixed();
        let mut hasher = foldhash::fast::FoldHasher::with_seed(0, seed);
        // The program is never unloaded, so its addresses are enough.
        if self.path().is_some() {
            hasher.write(self.items(self.start, HASHED).unwrap_or_default());
        }
        FileIdentity { start: self.start, end: self.end, hash: hasher.finish() }
    }

    /// The tags and values of the dynamic section.
    pub(crate) fn dynamic_entries(&self) -> impl Iterator<Item = [usize; 2]> {
        let first = self.map.dynamic as *const [usize; 2];
        let most = if first.is_null() { 0 } else { usize::MAX };
        // SAFETY: the section is mapped, and ends with a `DT_NULL`, where `take_while` stops.
        let entries = (0..most).map(move |at| unsafe { first.add(at).read() });
        entries.take_while(|entry| entry[0] != DT_NULL as usize).fuse()
    }

    /// The headers, or part of a table that the dynamic section leads to. `None` if that would not
    /// lie within the file, as when the file has been overwritten.
    fn items<T: Pod>(&self, address: usize, count: usize) -> Option<&'a [T]> {
        let end = address.checked_add(count.checked_mul(size_of::<T>())?)?;
        let is_valid =
            self.start <= address && end <= self.end && (address as *const T).is_aligned();
        // SAFETY: the loader itself reads these parts of a file, and nothing writes them.
        is_valid.then(|| unsafe { std::slice::from_raw_parts(address as *const T, count) })
    }

    fn dynamic_value(&self, tag: u32) -> Option<usize> {
        let [_, value] = self.dynamic_entries().find(|&[found, _]| found == tag as usize)?;
        Some(value)
    }

    fn table_address(&self, tag: u32) -> Option<usize> {
        // The loader relocates these entries only if the section is writable.
        let value = self.dynamic_value(tag)?;
        [value, value.wrapping_add(self.bias())].into_iter().find(|&start| self.contains(start))
    }

    /// Only a hash table says how long the symbol table is.
    fn symbol_count(&self) -> Option<usize> {
        if let Some(table) = self.table_address(DT_HASH) {
            return Some(self.items::<u32>(table, 2)?[1] as usize);
        }
        // GNU's has a header, a Bloom filter, buckets, and then chains whose last entries are odd.
        let table = self.table_address(DT_GNU_HASH)?;
        let header = self.items::<u32>(table, 4)?;
        let [bucket_count, first_hashed, filter_words] = [0, 1, 2].map(|at| header[at] as usize);
        let buckets = self.items::<u32>(table + 16 + 8 * filter_words, bucket_count)?;
        let chains = buckets.as_ptr_range().end.addr();
        let mut at = (*buckets.iter().max()? as usize).checked_sub(first_hashed)?;
        while self.items::<u32>(chains + 4 * at, 1)?[0] & 1 == 0 {
            at += 1;
        }
        Some(first_hashed + at + 1)
    }

    /// The dynamic symbol table.
    fn symbols(&self) -> Option<&'a [Sym64<NativeEndian>]> {
        self.items(self.table_address(DT_SYMTAB)?, self.symbol_count()?)
    }

    /// The dynamic string table.
    fn strings(&self) -> Option<&'a [u8]> {
        self.items(self.table_address(DT_STRTAB)?, self.dynamic_value(DT_STRSZ)?)
    }

    /// The symbols that the file defines. Unlike `dladdr`, this takes no lock.
    pub(crate) fn exports(self) -> impl Iterator<Item = Export<'a>> {
        let symbols = self.symbols().unwrap_or_default();
        let strings = self.strings().unwrap_or_default();
        let defined = symbols.iter().filter(|symbol| !symbol.is_undefined(NativeEndian));
        defined.filter_map(move |symbol| {
            let from_name = strings.get(symbol.st_name(NativeEndian) as usize..)?;
            let name = CStr::from_bytes_until_nul(from_name).ok()?;
            let start = self.bias().wrapping_add(symbol.st_value(NativeEndian) as usize);
            let end = start.wrapping_add(symbol.st_size(NativeEndian) as usize);
            Some(Export { name: name.to_bytes(), addresses: start..end })
        })
    }
}

#[test]
fn both_ways_of_searching_agree() {
    // SAFETY: the test unloads nothing.
    let search = |address| unsafe { LoadedFile::search(address) };
    let address = libc::qsort as *const () as usize;
    let quick = Library::already_loaded(Path::new("libc.so.6")).unwrap().file().unwrap();
    let slow = search(address).unwrap();
    assert_eq!((quick.bias(), quick.map.dynamic), (slow.bias(), slow.map.dynamic));
    assert!(loaded_paths().iter().any(|path| Some(&**path) == slow.path()));
    let export = slow.exports().find(|export| export.addresses.contains(&address)).unwrap();
    assert_eq!(export.name, b"qsort");
    assert!(search(8).is_none());
}
