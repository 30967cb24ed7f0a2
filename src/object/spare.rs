//! Each thread's free lists of small blocks, for what every call makes and drops: imported tensors,
//! DLPack exports and callbacks. Taking one costs a third of `malloc` and `free`.

use super::{THREAD, heap};
use crate::os::ThreadExit;
use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

/// The size classes, each of which is also a size that glibc's `malloc` rounds up to.
const SIZES: [usize; 4] = [56, 72, 88, 120];
/// The most blocks of one size that a thread keeps.
const MAX_SPARES: usize = 16;
/// A larger value goes to `malloc` each time.
pub(crate) const LARGEST: usize = SIZES[SIZES.len() - 1];

/// One thread's spare blocks.
pub(super) struct Spares {
    lists: [FreeList; SIZES.len()],
    /// Set by the thread's first `free`, which enables the lists.
    has_started: Cell<bool>,
}

/// A linked list of blocks of one size. Each block starts with a `Link` to the next.
struct FreeList {
    first: Cell<Link>,
    /// How many more blocks it may take: 0 before the thread's first `free`, and once it is ending.
    room: Cell<usize>,
}

type Link = Option<NonNull<u8>>;

impl Spares {
    pub(super) const fn new() -> Self {
        let lists = [const { FreeList { first: Cell::new(None), room: Cell::new(0) } }; _];
        Self { lists, has_started: Cell::new(false) }
    }

    #[cold]
    fn start(&self) {
        self.has_started.set(true);
        // Valgrind and AddressSanitizer see a use after release only if the block is really freed.
        if heap::is_instrumented() {
            return;
        }
        AT_EXIT.arm();
        for list in &self.lists {
            list.room.set(MAX_SPARES);
        }
    }

    fn stop(&self) {
        for list in &self.lists {
            while let Some(block) = list.pop() {
                // SAFETY: the block came from `heap`, and has left its list.
                unsafe { heap::free(block.as_ptr()) };
            }
            list.room.set(0);
        }
    }
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| THREAD.with(|thread| thread.spares.stop()));

impl FreeList {
    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = self.first.get()?;
        // SAFETY: `push` wrote a link at the start of each block in the list.
        let next = unsafe { block.cast::<Link>().read() };
        self.first.set(next);
        self.room.update(|room| room + 1);
        Some(block)
    }

    /// False if the list is full.
    ///
    /// # Safety
    /// `block` is an unused block from `heap`, of this list's size.
    #[inline(always)]
    unsafe fn push(&self, block: NonNull<u8>) -> bool {
        if self.room.get() == 0 {
            return false;
        }
        self.room.update(|room| room - 1);
        // SAFETY: the block is unused, and every size has room for a link.
        unsafe { block.cast::<Link>().write(self.first.get()) };
        self.first.set(Some(block));
        true
    }
}

/// The index of the smallest size that holds a `T`.
const fn size_class<T>() -> Option<usize> {
    assert!(align_of::<T>() <= 8);
    let mut class = 0;
    while class < SIZES.len() {
        if size_of::<T>() <= SIZES[class] {
            return Some(class);
        }
        class += 1;
    }
    None
}

/// Moves `value` to a block of its own, to be passed to `give` on any thread.
#[inline(always)]
pub(crate) fn place<T>(value: T) -> NonNull<T> {
    let class = const { size_class::<T>() };
    let spare = class.and_then(|class| THREAD.with(|thread| thread.spares.lists[class].pop()));
    let block = spare.unwrap_or_else(|| {
        std::hint::cold_path();
        let size = class.map_or(size_of::<T>(), |class| SIZES[class]);
        let block = NonNull::new(heap::allocate_with_reserve(size));
        block.unwrap_or_else(|| handle_alloc_error(Layout::new::<T>()))
    });
    let block = block.cast::<T>();
    // SAFETY: the block is unused, and has room for a `T`.
    unsafe { block.write(value) };
    block
}

/// Takes a block back, without dropping its value.
///
/// # Safety
/// `block` came from `place::<T>`, and is not used again.
#[inline(always)]
pub(crate) unsafe fn give<T>(block: NonNull<T>) {
    let block = block.cast();
    // SAFETY: `place` took the block from `heap`, at the size of `T`'s class, and it is now unused.
    unsafe {
        if let Some(class) = const { size_class::<T>() }
            && THREAD.with(|thread| thread.spares.lists[class].push(block))
        {
            return;
        }
        free(block);
    }
}

/// `extern "C"` cannot unwind, so a deleter can end with a jump to this.
///
/// # Safety
/// `block` came from `heap`, and is not used again.
#[cold]
#[inline(never)]
unsafe extern "C" fn free(block: NonNull<u8>) {
    // SAFETY: the block came from `heap` and is not used again, as this function requires.
    unsafe { heap::free(block.as_ptr()) };
    THREAD.with(|thread| {
        if !thread.spares.has_started.get() {
            thread.spares.start();
        }
    });
}
