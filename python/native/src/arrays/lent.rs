//! Tensor objects over a Python object's memory, which are reused from call to call.
//!
//! Each is a full object that a kernel may keep. Most kernels do not, and then the object goes back
//! to its thread's pool with no allocation, atomic write or change of lock.

use crate::any::{Any, View};
use crate::{hooks, interpreter};
use pyo3::ffi;
use pyo3::prelude::*;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, offset_of};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use tenon_sys::TVMFFIObjectDeleterFlagBitMask::*;
use tenon_sys::*;

pub const MAX_DIMENSIONS: usize = 8;
const MAX_SPARE: usize = 64;
/// One strong reference, and the weak one that stands for all strong ones.
const UNIQUE: u64 = 1 << 32 | 1;

/// What a lent tensor's Python object is.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Owner {
    /// It keeps its memory for as long as it lives.
    NumpyArray = 0,
    /// `Module.to` or `set_` may give it another storage, and free the old one.
    TorchTensor,
}

pub struct Axis {
    pub extent: i64,
    /// In elements.
    pub stride: i64,
}

#[repr(C)]
struct LentTensor {
    /// Zeros, where binding 0.1.13 looks for the header of its own allocator.
    prefix: [usize; 2],
    header: TVMFFIObject,
    tensor: DLTensor,
    owner: *mut ffi::PyObject,
    owner_kind: Owner,
    /// NULL, or the owner's storage once the tensor may outlive its call.
    storage: AtomicPtr<ffi::PyObject>,
    next_spare: *mut LentTensor,
    shape: [i64; MAX_DIMENSIONS],
    strides: [i64; MAX_DIMENSIONS],
}

fn block_of(object: TVMFFIObjectHandle) -> *mut LentTensor {
    object.wrapping_byte_sub(offset_of!(LentTensor, header)).cast()
}

/// Not inlined, so that it has one address for `Pool::release` to compare.
#[inline(never)]
unsafe extern "C" fn delete(object: *mut c_void, flags: c_int) {
    let block = block_of(object);
    // SAFETY: the ABI calls this once with each flag, the strong one first, on a block of ours.
    unsafe {
        if flags & kTVMFFIObjectDeleterFlagBitMaskStrong as c_int != 0 {
            interpreter::release((*block).owner.cast());
            let storage = *(*block).storage.get_mut();
            if !storage.is_null() {
                interpreter::release(storage.cast());
            }
        }
        if flags & kTVMFFIObjectDeleterFlagBitMaskWeak as c_int != 0 {
            drop(Box::from_raw(block));
        }
    }
}

/// The block of a value that is a lent tensor.
#[inline]
fn as_lent(value: View<'_>) -> Option<*mut LentTensor> {
    let header = value.handle().cast::<TVMFFIObject>();
    if header.is_null() {
        return None;
    }
    // SAFETY: the object is alive, and its deleter never changes.
    let deleter = unsafe { (*header).deleter }?;
    let is_lent = std::ptr::fn_addr_eq(deleter, delete as unsafe extern "C" fn(_, _));
    is_lent.then_some(block_of(value.handle()))
}

/// If `value` is a tensor that PyTorch has lent, has it keep its memory whatever becomes of the
/// Python object. This costs more than a call, so it is done only for a tensor that is kept.
#[inline(never)]
pub fn hold_storage(py: Python<'_>, value: View<'_>) {
    let Some(block) = as_lent(value) else { return };
    // SAFETY: `value` keeps the block, and the block its owner. Of these fields only the atomic
    // changes while the tensor is shared.
    unsafe {
        let slot = &(*block).storage;
        if (*block).owner_kind != Owner::TorchTensor || !slot.load(Acquire).is_null() {
            return;
        }
        let owner = Borrowed::from_ptr(py, (*block).owner);
        let storage = interpreter::despite_exception(py, || hooks::torch_storage(py, &owner));
        if let Some(storage) = storage
            && slot.compare_exchange(null_mut(), storage.as_ptr(), AcqRel, Acquire).is_ok()
        {
            // The slot now owns this reference.
            std::mem::forget(storage);
        }
    }
}

/// One thread's spare blocks.
pub struct Pool {
    first: Cell<*mut LentTensor>,
    count: Cell<usize>,
}

impl Pool {
    pub const fn new() -> Self {
        Self { first: Cell::new(null_mut()), count: Cell::new(0) }
    }

    #[inline]
    fn pop(&self) -> Option<*mut LentTensor> {
        let block = self.first.get();
        // SAFETY: the pool owns the blocks on its list.
        let next = unsafe { block.as_ref() }?.next_spare;
        self.first.set(next);
        self.count.set(self.count.get() - 1);
        Some(block)
    }

    #[cold]
    fn allocate() -> *mut LentTensor {
        // SAFETY: zeros are valid for every field.
        let mut block: Box<LentTensor> = Box::new(unsafe { MaybeUninit::zeroed().assume_init() });
        block.header.combined_ref_count = UNIQUE;
        block.header.type_index = index::TENSOR;
        block.header.deleter = Some(delete);
        Box::into_raw(block)
    }

    /// A writable tensor that keeps `owner` alive. `axis` is used in place of `tensor`'s own
    /// shape and strides.
    ///
    /// # Safety
    /// `tensor` has at most `MAX_DIMENSIONS`, and describes memory that `owner` keeps.
    #[inline(always)]
    pub unsafe fn lend(
        &self,
        owner: &Bound<'_, PyAny>,
        kind: Owner,
        tensor: DLTensor,
        axis: impl Fn(usize) -> Axis,
    ) -> Any {
        let block = self.pop().unwrap_or_else(Self::allocate);
        // SAFETY: nobody else has the block, whose header is that of a tensor with one reference.
        unsafe {
            let shape = (&raw mut (*block).shape).cast::<i64>();
            let strides = (&raw mut (*block).strides).cast::<i64>();
            for index in 0..MAX_DIMENSIONS.min(tensor.ndim as usize) {
                let Axis { extent, stride } = axis(index);
                *shape.add(index) = extent;
                *strides.add(index) = stride;
            }
            (*block).tensor = DLTensor { shape, strides, ..tensor };
            (*block).owner = owner.clone().into_ptr();
            (*block).owner_kind = kind;
            Any::from_object(block.byte_add(offset_of!(LentTensor, header)).cast())
        }
    }

    /// Drops any value. If that is the last reference to a lent tensor, keeps its block.
    #[inline]
    pub fn release(&self, py: Python<'_>, value: Any) {
        let Some(block) = as_lent(value.view()) else { return drop(value) };
        // SAFETY: `value` keeps the block alive. With the only reference, it is ours alone.
        unsafe {
            let count = AtomicU64::from_ptr(&raw mut (*block).header.combined_ref_count);
            if count.load(Acquire) != UNIQUE {
                hold_storage(py, value.view());
                return drop(value);
            }
            if self.count.get() == MAX_SPARE || !(*block).storage.get_mut().is_null() {
                return drop(value);
            }
            value.leak();
            let owner = Bound::from_owned_ptr(py, (*block).owner);
            (*block).next_spare = self.first.replace(block);
            self.count.set(self.count.get() + 1);
            interpreter::discard(owner);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        while let Some(block) = self.pop() {
            // SAFETY: `allocate` made it, and it has no owner or other reference.
            drop(unsafe { Box::from_raw(block) });
        }
    }
}
