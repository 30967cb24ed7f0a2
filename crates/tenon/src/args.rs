//! Lays out a call's arguments on the stack.

use crate::sys::{TVMFFIAny, TVMFFIByteArray, index};
use crate::text::{byte_array, slice};
use crate::value::{raw, raw_pointer};
use crate::{Bytes, Error, Result, Value, ValueView};

/// Whether an argument or a parameter borrows a tensor's elements, as a slice does.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BorrowKind {
    None,
    Shared,
    Mutable,
    /// A view that is passed on. Whether its elements may be written is not known.
    View,
}

impl BorrowKind {
    /// Whether any elements are borrowed.
    pub(crate) const fn is_some(self) -> bool {
        !matches!(self, Self::None)
    }
}

/// One argument of a call. [The crate's table](crate#types) lists the types; pass any other as a
/// [`Value`].
///
/// # Safety
/// Only this crate implements it. `lend` gives a value that is valid while `Held` stays in place.
pub unsafe trait Arg {
    /// What stays on the caller's stack during the call, for the C value to point at.
    #[doc(hidden)]
    type Held;
    #[doc(hidden)]
    const BORROW: BorrowKind = BorrowKind::None;
    /// The first step, which does whatever can fail.
    #[doc(hidden)]
    fn hold(self) -> Result<Self::Held>;
    /// The second step, once `held` is at its final address: gives the C value.
    #[doc(hidden)]
    fn lend(held: &mut Self::Held) -> TVMFFIAny;
}

/// All of a call's arguments: a tuple of up to 24 [`Arg`]s, or a slice of values.
///
/// # Safety
/// Only this crate implements it. `BORROWS` is true if any value may be a bare `DLTensor*`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of arguments",
    note = "pass a tuple: `()` for no arguments, `(x,)` for one, or `(x, y)`"
)]
pub unsafe trait Args {
    /// Whether any argument borrows a tensor.
    #[doc(hidden)]
    const BORROWS: bool;
    /// Each argument's `BORROW` for a tuple, and empty for a slice.
    #[doc(hidden)]
    const BORROW_KINDS: &'static [BorrowKind] = &[];
    /// Runs `body` with the arguments as C values.
    #[doc(hidden)]
    fn with<R>(self, body: impl FnOnce(&[ValueView]) -> Result<R>) -> Result<R>;
}

/// A bit for each argument that is a `&` slice.
#[inline(always)]
pub(crate) fn shared_slices_in<A: Args>(_: &A) -> u32 {
    const {
        let mut bits = 0;
        let mut at = 0;
        while at < A::BORROW_KINDS.len() {
            if matches!(A::BORROW_KINDS[at], BorrowKind::Shared) {
                bits |= 1 << at;
            }
            at += 1;
        }
        bits
    }
}

/// Passes a type as the value that it converts to.
macro_rules! by_value {
    ([$($generics:tt)*] $type:ty) => {
        // SAFETY: an owned value is valid, and borrows nothing.
        unsafe impl<$($generics)*> $crate::Arg for $type {
            type Held = $crate::Value;

            #[inline]
            fn hold(self) -> $crate::Result<$crate::Value> {
                $crate::IntoValue::into_value(self)
            }

            #[inline]
            fn lend(held: &mut $crate::Value) -> $crate::sys::TVMFFIAny {
                held.as_raw()
            }
        }
    };
}

pub(crate) use by_value;

/// Passes a reference to a value as that value, with no count.
macro_rules! lent_values {
    ($($type:ty: $borrow:ident),*) => {$(
        // SAFETY: the borrow keeps the value.
        unsafe impl Arg for &$type {
            type Held = Self;
            const BORROW: BorrowKind = BorrowKind::$borrow;

            #[inline]
            fn hold(self) -> Result<Self> {
                Ok(self)
            }

            #[inline]
            fn lend(held: &mut Self) -> TVMFFIAny {
                without_move(held)
            }
        }
    )*};
}

lent_values!(Value: None, ValueView: View);

/// The value, but never as an rvalue reference, which the callee could empty under a borrow.
#[inline]
pub(crate) fn without_move(value: &ValueView) -> TVMFFIAny {
    match value.as_raw().type_index {
        index::RVALUE_REF if value.object().is_null() => raw(index::NONE, 0),
        index::RVALUE_REF => raw_pointer(value.type_index(), value.object()),
        _ => value.as_raw(),
    }
}

// SAFETY: the bytes and their description are held. A callee that keeps them copies them.
unsafe impl<B: AsRef<[u8]>> Arg for Bytes<B> {
    type Held = (B, TVMFFIByteArray);

    #[inline]
    fn hold(self) -> Result<Self::Held> {
        Ok((self.0, byte_array(&[])))
    }

    #[inline]
    fn lend((bytes, array): &mut Self::Held) -> TVMFFIAny {
        *array = byte_array(bytes.as_ref());
        raw_pointer(index::BYTE_ARRAY_PTR, array)
    }
}

// SAFETY: the value is None, or what `A` lends.
unsafe impl<A: Arg> Arg for Option<A> {
    type Held = Option<A::Held>;
    const BORROW: BorrowKind = A::BORROW;

    #[inline]
    fn hold(self) -> Result<Self::Held> {
        self.map(A::hold).transpose()
    }

    #[inline]
    fn lend(held: &mut Self::Held) -> TVMFFIAny {
        held.as_mut().map_or(raw(index::NONE, 0), A::lend)
    }
}

// SAFETY: an owned value is never a bare `DLTensor*`.
unsafe impl Args for &[Value] {
    const BORROWS: bool = false;

    #[inline]
    fn with<R>(self, body: impl FnOnce(&[ValueView]) -> Result<R>) -> Result<R> {
        // SAFETY: a `Value` is a transparent `ValueView`.
        body(unsafe { slice(self.as_ptr().cast(), self.len()) })
    }
}

// SAFETY: a view may be a bare `DLTensor*`, so `BORROWS` is true.
unsafe impl Args for &[ValueView] {
    const BORROWS: bool = true;

    fn with<R>(self, body: impl FnOnce(&[ValueView]) -> Result<R>) -> Result<R> {
        let mut values = smallvec::SmallVec::<[TVMFFIAny; 8]>::new();
        if values.try_reserve(self.len()).is_err() {
            return Err(Error::new("MemoryError", "there is no memory for a call's arguments"));
        }
        values.extend(self.iter().map(without_move));
        // SAFETY: `self` keeps what they point at.
        body(unsafe { ValueView::from_raw_slice(&values) })
    }
}

macro_rules! tuple {
    ($($name:ident: $type:ident)*) => {
        // SAFETY: each argument says whether it borrows.
        unsafe impl<$($type: Arg),*> Args for ($($type,)*) {
            const BORROWS: bool = false $(|| $type::BORROW.is_some())*;
            const BORROW_KINDS: &'static [BorrowKind] = &[$($type::BORROW),*];

            #[inline(always)]
            fn with<Out>(self, body: impl FnOnce(&[ValueView]) -> Result<Out>) -> Result<Out> {
                let ($($name,)*) = self;
                $(let mut $name = $name.hold()?;)*
                let values = [$($type::lend(&mut $name)),*];
                // SAFETY: what is held stays in place until this returns.
                body(unsafe { ValueView::from_raw_slice(&values) })
            }
        }
    };
}

/// Invokes a macro with each number of `name: Type` pairs, from 24 down to none.
macro_rules! for_each_arity {
    ($callback:ident) => {
        for_each_arity!($callback, a:A b:B c:C d:D e:E f:F g:G h:H i:I j:J k:K l:L m:M n:N o:O p:P
            q:Q r:R s:S t:T u:U v:V w:W x:X);
    };
    ($callback:ident,) => {
        $callback!();
    };
    ($callback:ident, $first:ident: $first_type:ident $($name:ident: $type:ident)*) => {
        $callback!($first: $first_type $($name: $type)*);
        for_each_arity!($callback, $($name: $type)*);
    };
}

pub(crate) use for_each_arity;

for_each_arity!(tuple);
