//! Slices as tensors, for the length of one call.
//!
//! They are passed as a bare `DLTensor*`, which the ABI forbids a callee to keep. One that keeps
//! its argument asks for a tensor object, and so refuses these with a `TypeError`.

use super::{Layout, TensorView};
use crate::args::BorrowKind;
use crate::callee::borrowed_param;
use crate::sys::{DLTensor, TVMFFIAny, index};
use crate::value::raw_pointer;
use crate::{Arg, Device, Element, Result, ValueView};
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

/// # Safety
/// As for `TensorView::as_slice`.
#[inline]
unsafe fn shared<T: Element>(value: &ValueView) -> Result<(&[T], &[usize])> {
    let view = TensorView::new(value)?;
    // SAFETY: this function requires what `as_slice` does.
    Ok((unsafe { view.as_slice() }?, view.shape()))
}

/// # Safety
/// As for `TensorView::as_mut_slice`.
#[inline]
#[expect(clippy::mut_from_ref, reason = "the value only describes the elements")]
unsafe fn mutable<T: Element>(value: &ValueView) -> Result<(&mut [T], &[usize])> {
    let view = TensorView::new(value)?;
    // SAFETY: this function requires what `as_mut_slice` does.
    Ok((unsafe { view.as_mut_slice() }?, view.shape()))
}

borrowed_param!([T: Element] &[T], &'a [T], "DLTensor*", Shared, |value| {
    // SAFETY: by the promise of `Param::read`.
    unsafe { shared(value) }.map(|(elements, _)| elements)
});
borrowed_param!([T: Element] &mut [T], &'a mut [T], "DLTensor*", Mutable, |value| {
    // SAFETY: by the promise of `Param::read`.
    unsafe { mutable(value) }.map(|(elements, _)| elements)
});
borrowed_param!([T: Element] TensorRef<'_, T>, TensorRef<'a, T>, "DLTensor*", Shared, |value| {
    // SAFETY: by the promise of `Param::read`.
    unsafe { shared(value) }.and_then(|(elements, shape)| TensorRef::new(elements, shape))
});
borrowed_param!([T: Element] TensorMut<'_, T>, TensorMut<'a, T>, "DLTensor*", Mutable, |value| {
    // SAFETY: by the promise of `Param::read`.
    unsafe { mutable(value) }.and_then(|(elements, shape)| TensorMut::new(elements, shape))
});

/// A slice's description, and the extent and stride that it points at.
#[doc(hidden)]
pub struct Flat(DLTensor, [i64; 2]);

macro_rules! flat_args {
    ($([$($generics:tt)*] $type:ty, $borrow:ident, |$this:ident| $slice:expr;)*) => {$(
        // SAFETY: the borrow outlasts the call, and the description points into what is held.
        unsafe impl<T: Element, $($generics)*> Arg for $type {
            type Held = Flat;
            const BORROW: BorrowKind = BorrowKind::$borrow;

            #[inline]
            fn hold(self) -> Result<Flat> {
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
                Ok(Flat(tensor, [elements.len() as i64, 1]))
            }

            #[inline]
            fn lend(Flat(tensor, [extent, stride]): &mut Flat) -> TVMFFIAny {
                (tensor.shape, tensor.strides) = (extent, stride);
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
