//! Pages of memory: mapping them, and asking about them.

use std::ffi::{c_int, c_long};
use std::io::{Error, Result};
use std::ops::Range;
use std::ptr::{null_mut, without_provenance_mut};

unsafe extern "C" {
    safe fn sysconf(name: c_int) -> c_long;
}

fn page_size() -> usize {
    sysconf(libc::_SC_PAGESIZE) as usize
}

/// The machine's memory in bytes, or 0 if the system cannot tell.
pub(crate) fn total_memory() -> usize {
    sysconf(libc::_SC_PHYS_PAGES).max(0) as usize * page_size()
}

/// The machine's unused memory in bytes, or 0 if the system cannot tell.
pub(crate) fn free_memory() -> usize {
    sysconf(libc::_SC_AVPHYS_PAGES).max(0) as usize * page_size()
}

/// In bytes, or 0 if the system cannot tell.
pub(crate) fn l2_cache_size() -> usize {
    sysconf(libc::_SC_LEVEL2_CACHE_SIZE).max(0) as usize
}

/// Readable and writable pages, which are unmapped when this is dropped.
pub(crate) struct Mapping {
    start: *mut u8,
    size: usize,
}

// SAFETY: the pages belong to this value alone, and a shared reference gives only their address.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(size: usize, flags: c_int) -> Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the system chooses the address, so no memory in use is replaced.
        match unsafe { libc::mmap(null_mut(), size, access, flags, -1, 0) } {
            libc::MAP_FAILED => Err(Error::last_os_error()),
            start => Ok(Self { start: start.cast(), size }),
        }
    }

    /// New memory, which reads as zeros.
    pub(crate) fn anonymous(size: usize) -> Result<Self> {
        Self::new(size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS)
    }

    /// New memory whose first `guard` bytes fault when they are touched.
    pub(crate) fn stack(size: usize, guard: usize) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        let stack = Self::new(size, flags)?;
        // SAFETY: the range is inside the new mapping.
        match unsafe { libc::mprotect(stack.start.cast(), guard.min(size), libc::PROT_NONE) } {
            0 => Ok(stack),
            _ => Err(Error::last_os_error()),
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.size
    }

    /// Gives the system back the pages that lie wholly between these offsets.
    ///
    /// # Safety
    /// Nothing uses that part's contents again.
    pub(crate) unsafe fn discard(&self, offsets: Range<usize>) {
        let start = offsets.start.next_multiple_of(page_size());
        let end = offsets.end.min(self.size) / page_size() * page_size();
        if start < end {
            // SAFETY: the pages are inside the mapping, and their contents are no longer wanted.
            unsafe {
                libc::madvise(self.start.add(start).cast(), end - start, libc::MADV_DONTNEED)
            };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped this range.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}

/// Whether the process's limits leave this much address space. No memory is touched.
pub(crate) fn can_map(size: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    Mapping::new(size, flags).is_ok()
}

/// The kinds of `madvise` that change no content.
#[derive(Clone, Copy)]
#[repr(i32)]
pub(crate) enum Advice {
    HugePages = libc::MADV_HUGEPAGE,
    NoHugePages = libc::MADV_NOHUGEPAGE,
    /// Takes the page faults of a read now. Linux before 5.14 refuses this.
    PopulateRead = libc::MADV_POPULATE_READ,
}

/// The start of the first page that the range touches, and the bytes from there to its end.
fn from_page_start(range: Range<usize>) -> (*mut libc::c_void, usize) {
    let start = range.start - range.start % page_size();
    (without_provenance_mut(start), range.end - start)
}

/// Whether the system took the advice, for each page that the range touches.
pub(crate) fn advise(addresses: Range<usize>, advice: Advice) -> bool {
    let (start, size) = from_page_start(addresses);
    // SAFETY: the system checks the range, and no `Advice` changes memory.
    unsafe { libc::madvise(start, size, advice as c_int) == 0 }
}

/// False only if some of the range is known to be unmapped.
pub(crate) fn is_mapped(addresses: Range<usize>) -> bool {
    // Valgrind takes `msync`, which needs no buffer, for a read of the whole pages.
    let mut residency = [0; 1024];
    let piece = residency.len() * page_size();
    let (start, size) = from_page_start(addresses);
    (0..size).step_by(piece).all(|offset| {
        let length = piece.min(size - offset);
        // SAFETY: the system checks the range, and writes one byte for each page of it.
        let status = unsafe {
            libc::mincore(start.wrapping_byte_add(offset), length, residency.as_mut_ptr())
        };
        status == 0 || Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
    })
}

#[test]
fn only_mapped_memory_is_reported_as_mapped() {
    let mapping = Mapping::anonymous(16).unwrap();
    assert!(is_mapped(mapping.addresses()) && !is_mapped(1..2));
}
