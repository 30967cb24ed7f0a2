//! Slices as tensors, for the length of one call.
//!
//! They are passed as a bare `DLTensor*`, which the ABI forbids a callee to keep. One that keeps
//! its argument asks for a tensor object, and so refuses these with a `TypeError`.

use super::{Layout, TensorView};
use crate::args::BorrowKind;
use crate::callee::borrowed_param;
use crate::sys::{DLTensor, TVMFFIAny, index};
use crate::value::raw_pointer;
use crate::{Arg, Device, Element, Result};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr;

/// A slice with a shape, for a kernel to read. A plain `&[T]` is a tensor of one dimension.
///
/// ```
/// use tenon::{Function, TensorRef, TensorView};
///
/// let rows = Function::new(|x: TensorView| x.shape()[0])?;
/// let matrix = TensorRef::new(&[0u8; 6], &[2, 3])?;
/// assert_eq!(rows.call::<usize>((&matrix,))?, 2);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone)]
pub struct TensorRef<'a, T> {
    elements: &'a [T],
    layout: Layout,
}

/// A slice with a shape, for a kernel to write. A plain `&mut [T]` is a tensor of one dimension.
///
/// It cannot outlive its elements:
///
/// ```compile_fail,E0597
/// let matrix = {
///     let mut elements = vec![0.0f32; 6];
///     tenon::TensorMut::new(&mut elements, &[2, 3]).unwrap()
/// };
/// ```
pub struct TensorMut<'a, T> {
    elements: &'a mut [T],
    layout: Layout,
}

/// What `TensorRef` and `TensorMut` have in common.
macro_rules! shaped {
    ($type:ident, $($mut:ident)?) => {
        impl<'a, T: Element> $type<'a, T> {
            /// Gives the elements a row-major shape. Another number of them is a `ValueError`.
            #[inline]
            pub fn new(elements: &'a $($mut)? [T], shape: &[usize]) -> Result<Self> {
                Ok(Self { layout: Layout::holding(shape, elements.len())?, elements })
            }

            /// The extent along each axis.
            #[inline]
            pub fn shape(&self) -> &[usize] {
                self.layout.shape()
            }
        }

        impl<T> Deref for $type<'_, T> {
            type Target = [T];

            #[inline]
            fn deref(&self) -> &[T] {
                self.elements
            }
        }

        impl<T: Element + std::fmt::Debug> std::fmt::Debug for $type<'_, T> {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(out, "{:?} with shape {:?}", self.elements, self.shape())
            }
        }
    };
}

shaped!(TensorRef,);
shaped!(TensorMut, mut);

impl<T> DerefMut for TensorMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}

borrowed_param!([T: Element] &[T], &'a [T], "DLTensor*", Shared, |value| {
    // SAFETY: nothing writes the elements during the call, as `Param::read` requires.
    unsafe { TensorView::new(value)?.as_slice() }
});
borrowed_param!([T: Element] &mut [T], &'a mut [T], "DLTensor*", Mutable, |value| {
    // SAFETY: nothing else uses the elements during the call, as `Param::read` requires.
    unsafe { TensorView::new(value)?.as_mut_slice() }
});
borrowed_param!([T: Element] TensorRef<'_, T>, TensorRef<'a, T>, "DLTensor*", Shared, |value| {
    let view = TensorView::new(value)?;
    // SAFETY: nothing writes the elements during the call, as `Param::read` requires.
    TensorRef::new(unsafe { view.as_slice() }?, view.shape())
});
borrowed_param!([T: Element] TensorMut<'_, T>, TensorMut<'a, T>, "DLTensor*", Mutable, |value| {
    let view = TensorView::new(value)?;
    // SAFETY: nothing else uses the elements during the call, as `Param::read` requires.
    TensorMut::new(unsafe { view.as_mut_slice() }?, view.shape())
});

/// A slice's description, and the extent and stride that it points at.
#[doc(hidden)]
pub struct LentSlice {
    tensor: DLTensor,
    extent: i64,
    stride: i64,
}

/// Passes slices, and what dereferences to one, as tensors of one dimension.
macro_rules! flat_args {
    ($([$($generics:tt)*] $type:ty, $borrow:ident, |$this:ident| $slice:expr;)*) => {$(
        // SAFETY: the borrow outlasts the call, and the description points into what is held.
        unsafe impl<T: Element, $($generics)*> Arg for $type {
            type Held = LentSlice;
            const BORROW: BorrowKind = BorrowKind::$borrow;

            #[inline]
            fn hold(self) -> Result<LentSlice> {
                let $this = self;
                let elements: *const [T] = $slice;
                let tensor = DLTensor {
                    data: elements.cast_mut().cast(),
                    device: Device::CPU.into(),
                    ndim: 1,
                    dtype: T::DATA_TYPE.into(),
                    shape: ptr::null_mut(),
                    strides: ptr::null_mut(),
                    byte_offset: 0,
                };
                Ok(LentSlice { tensor, extent: elements.len() as i64, stride: 1 })
            }

            #[inline]
            fn lend(LentSlice { tensor, extent, stride }: &mut LentSlice) -> TVMFFIAny {
                tensor.shape = extent;
                tensor.strides = stride;
                raw_pointer(index::DLTENSOR_PTR, tensor)
            }
        }
    )*};
}

flat_args! {
    [] &[T], Shared, |this| this;
    [] &Vec<T>, Shared, |this| &this[..];
    [const N: usize] &[T; N], Shared, |this| &this[..];
    [] &mut [T], Mutable, |this| ptr::from_mut(this);
    [] &mut Vec<T>, Mutable, |this| ptr::from_mut(&mut this[..]);
    [const N: usize] &mut [T; N], Mutable, |this| ptr::from_mut(&mut this[..]);
}

/// Passes slices that have a shape.
macro_rules! shaped_args {
    ($($type:ty, $borrow:ident, $pointer:ident;)*) => {$(
        // SAFETY: the elements, the layout and the description are all held.
        unsafe impl<T: Element> Arg for $type {
            type Held = (Self, MaybeUninit<DLTensor>);
            const BORROW: BorrowKind = BorrowKind::$borrow;

            #[inline]
            fn hold(self) -> Result<Self::Held> {
                Ok((self, MaybeUninit::uninit()))
            }

            #[inline]
            fn lend((this, tensor): &mut Self::Held) -> TVMFFIAny {
                let data = this.elements.$pointer() as *mut _;
                let tensor = tensor.write(this.layout.describe(data, T::DATA_TYPE, Device::CPU));
                raw_pointer(index::DLTENSOR_PTR, tensor)
            }
        }
    )*};
}

shaped_args! {
    TensorRef<'_, T>, Shared, as_ptr;
    &TensorRef<'_, T>, Shared, as_ptr;
    TensorMut<'_, T>, Mutable, as_mut_ptr;
    &mut TensorMut<'_, T>, Mutable, as_mut_ptr;
}
