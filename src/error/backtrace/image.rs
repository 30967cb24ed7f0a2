//! Finds the executable or library that holds an address.

use crate::sync::OnceCell;
use object::NativeEndian;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A loaded file. Its addresses are good while one of its frames is on this thread's stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Image {
    start: usize,
    pub(super) end: usize,
    /// What loading added to the addresses in the file.
    pub(super) bias: usize,
    /// The `.eh_frame_hdr` section, or 0.
    pub(super) unwind_index: usize,
    name: *const c_char,
    /// All else can repeat when a file is unloaded and another takes its place.
    pub(super) build_id: Option<[u8; 8]>,
}

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: usize,
    end: usize,
    map: *const LinkMap,
    unwind_index: usize,
    reserved: [u64; 7],
}

type FindObject = unsafe extern "C" fn(address: usize, found: *mut Found) -> c_int;

/// From glibc 2.35. It takes no lock, so it is quick and is safe in a forked child.
static FIND_OBJECT: OnceCell<Option<FindObject>> = OnceCell::new();

/// Called at load, since `dlsym` waits for any library's initialiser that is running, and that may
/// be waiting for the thread which raises an error.
pub(crate) fn prepare() {
    // SAFETY: the symbol is absent, or is a function with that signature.
    FIND_OBJECT.get_or_init(|| unsafe {
        let find = libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr());
        // Leaves no stale message for the host's next `dlerror`.
        libc::dlerror();
        std::mem::transmute(find)
    });
}

impl Image {
    pub(super) fn containing(address: usize) -> Option<Self> {
        let image = Self::find(address)?;
        Some(Self { build_id: image.read_build_id(), ..image })
    }

    /// The start of the linker's hash of the file, if its first page has that, as is usual.
    fn read_build_id(&self) -> Option<[u8; 8]> {
        const PAGE: usize = 4096;
        // SAFETY: the image has a frame on this stack, so its first page is mapped.
        let page = unsafe { &*((self.start & !(PAGE - 1)) as *const [u8; PAGE]) };
        let (page, endian) = (&page[..], NativeEndian);
        let segments = FileHeader64::parse(page).ok()?.program_headers(endian, page).ok()?;
        segments.iter().find_map(|segment| {
            let mut notes = segment.notes(endian, page).ok()??.map_while(Result::ok);
            let id = notes
                .find(|note| note.n_type(endian) == NT_GNU_BUILD_ID && note.name() == b"GNU")?;
            id.desc().first_chunk().copied()
        })
    }

    fn find(address: usize) -> Option<Self> {
        let Some(Some(find)) = FIND_OBJECT.get() else { return Self::search(address) };
        let mut found = std::mem::MaybeUninit::<Found>::uninit();
        // SAFETY: on success the fields that are read have been written, and `map` is live.
        unsafe {
            let found = found.as_mut_ptr();
            (find(address, found) == 0).then(|| Self {
                start: (*found).start,
                end: (*found).end,
                bias: (*(*found).map).bias,
                unwind_index: (*found).unwind_index,
                name: (*(*found).map).name,
                build_id: None,
            })
        }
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
                (&*info, headers, &mut *data.cast::<(usize, Option<Image>)>())
            };
            let bias = info.dlpi_addr as usize;
            let spans = |kind| {
                headers.iter().filter(move |header| header.p_type == kind).map(|header| {
                    let start = bias.wrapping_add(header.p_vaddr as usize);
                    start..start + header.p_memsz as usize
                })
            };
            let image = Image {
                start: spans(libc::PT_LOAD).next().map_or(0, |span| span.start),
                end: spans(libc::PT_LOAD).next_back().map_or(0, |span| span.end),
                bias,
                unwind_index: spans(libc::PT_GNU_EH_FRAME).next().map_or(0, |span| span.start),
                name: info.dlpi_name,
                build_id: None,
            };
            *found = image.contains(*address).then_some(image);
            found.is_some().into()
        }
        let mut data = (address, None);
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

    pub(super) fn path(&self) -> PathBuf {
        // SAFETY: the loader keeps a file's name while the file is loaded.
        let name = unsafe { self.name.as_ref().map_or(c"", |name| CStr::from_ptr(name)) };
        if name.is_empty() {
            return std::env::current_exe().unwrap_or_default();
        }
        OsStr::from_bytes(name.to_bytes()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_searching_agree() {
        let address = libc::qsort as *const () as usize;
        let (quick, slow) = (Image::containing(address).unwrap(), Image::search(address).unwrap());
        assert_eq!((quick.bias, quick.unwind_index), (slow.bias, slow.unwind_index));
        assert!(slow.path().to_str().unwrap().contains("libc"));
        assert!(Image::search(8).is_none());
    }
}
