//! Calls a typed Rust function with a caller's values.

use crate::args::{BorrowKind, for_each_arity};
use crate::container::{any_tensor, may_hold_tensors};
use crate::convert::named;
use crate::error::guard;
use crate::sys::TVMFFIAny;
use crate::text::slice;
use crate::{Bytes, Error, FromValue, IntoValue, Result, TensorView, Value, ValueView};
use std::ffi::c_int;
use std::ops::Range;

/// The type of a parameter of a closure or an exported function: any [`FromValue`] type, or one of
/// the borrowed types in [the crate's table](crate#types).
///
/// # Safety
/// Only this crate implements it. `BORROW` says how it borrows a tensor's elements.
pub unsafe trait Param {
    /// The type, with the lifetime of one call.
    #[doc(hidden)]
    type During<'a>;
    #[doc(hidden)]
    const BORROW: BorrowKind = BorrowKind::None;
    #[doc(hidden)]
    fn describe() -> String;
    /// # Safety
    /// Nothing else uses the tensor's elements in a way that the borrow forbids.
    #[doc(hidden)]
    unsafe fn read(value: &ValueView) -> Result<Self::During<'_>>;
}

// SAFETY: it borrows nothing.
unsafe impl<T: FromValue> Param for T {
    type During<'a> = T;

    fn describe() -> String {
        T::schema()
    }

    #[inline]
    unsafe fn read(value: &ValueView) -> Result<T> {
        value.get()
    }
}

/// Implements `Param` for a borrowed type, and for an option of it.
macro_rules! borrowed_param {
    ([$($generics:tt)*] $type:ty, $during:ty, $key:literal, $borrow:ident, |$value:ident| $read:expr) => {
        // SAFETY: each use of this macro gives the `BorrowKind` that matches its type.
        unsafe impl<$($generics)*> $crate::Param for $type {
            type During<'a> = $during;
            const BORROW: $crate::args::BorrowKind = $crate::args::BorrowKind::$borrow;

            fn describe() -> String {
                $crate::convert::named($key)
            }

            #[inline]
            unsafe fn read($value: &$crate::ValueView) -> $crate::Result<Self::During<'_>> {
                $read
            }
        }

        // SAFETY: as for the type itself.
        unsafe impl<$($generics)*> $crate::Param for Option<$type> {
            type During<'a> = Option<$during>;
            const BORROW: $crate::args::BorrowKind = $crate::args::BorrowKind::$borrow;

            fn describe() -> String {
                $crate::convert::generic("Optional", &[$crate::convert::named($key)])
            }

            #[inline]
            unsafe fn read($value: &$crate::ValueView) -> $crate::Result<Self::During<'_>> {
                if $value.is_none() { Ok(None) } else { $read.map(Some) }
            }
        }
    };
}

pub(crate) use borrowed_param;

borrowed_param!([] & str, &'a str, "ffi.String", None, |value| value.as_str());
borrowed_param!([] Bytes<&[u8]>, Bytes<&'a [u8]>, "ffi.Bytes", None, |value| value.as_bytes().map(Bytes));

// SAFETY: a view lends no elements.
unsafe impl Param for &ValueView {
    type During<'a> = &'a ValueView;

    fn describe() -> String {
        named("Any")
    }

    #[inline]
    unsafe fn read(value: &ValueView) -> Result<&ValueView> {
        Ok(value)
    }
}

/// A function or closure with up to 24 [`Param`]s, whose result is [`IntoValue`].
///
/// # Safety
/// Only this crate implements it. `BORROWS` is true if a parameter borrows a tensor's elements.
#[diagnostic::on_unimplemented(
    message = "this function cannot be called through the ABI",
    note = "it must be a safe `Fn` whose parameters and result are in the crate's table of types",
    note = "a borrowed parameter cannot be `'static`, and the result cannot borrow from one"
)]
pub unsafe trait Callable<Signature> {
    #[doc(hidden)]
    const BORROWS: bool;
    /// The signature, in TVM FFI's JSON.
    #[doc(hidden)]
    fn schema(&self) -> String;
    /// # Safety
    /// Nothing outside the call uses the elements that the parameters borrow.
    #[doc(hidden)]
    unsafe fn invoke(&self, args: &[ValueView], names: &[&str]) -> Result<Value>;
}

macro_rules! callable {
    ($($name:ident: $type:ident)*) => {
        // The first bound lets the compiler infer the parameters. The second keeps the borrowed
        // ones from outliving the call.
        // SAFETY: each parameter says whether it borrows.
        unsafe impl<Body, Out: IntoValue, $($type: Param),*> Callable<fn($($type),*) -> Out> for Body
        where
            Body: Fn($($type),*) -> Out + for<'a> Fn($($type::During<'a>),*) -> Out,
        {
            const BORROWS: bool = false $(|| $type::BORROW.is_some())*;

            fn schema(&self) -> String {
                function_schema(&[$($type::describe()),*], &Out::schema())
            }

            #[inline]
            unsafe fn invoke(&self, args: &[ValueView], names: &[&str]) -> Result<Value> {
                // Calling through this function makes the compiler choose the second bound.
                #[allow(clippy::too_many_arguments)]
                fn apply<Out, $($type),*>(body: impl Fn($($type),*) -> Out, $($name: $type),*) -> Out {
                    body($($name),*)
                }
                let borrows: &[BorrowKind] = &[$($type::BORROW),*];
                let [$($name),*] = args else { return Err(wrong_count(borrows.len(), args.len())) };
                if borrows.iter().any(|borrow| borrow.is_some()) {
                    refuse_aliases(args, borrows, names)?;
                }
                // SAFETY: by the caller's promise, and no other argument aliases a slice.
                $(let $name = unsafe { $type::read($name) }.map_err(|why| blame(why, $name, args, names))?;)*
                apply(self, $($name),*).into_value()
            }
        }
    };
}

for_each_arity!(callable);

fn function_schema(parameters: &[String], result: &str) -> String {
    let parameters = parameters.join(",");
    format!(
        r#"{{"type":"ffi.Function","named_args":{{"return":[{result}],"params":[{parameters}]}}}}"#
    )
}

#[cold]
fn wrong_count(expected: usize, given: usize) -> Error {
    let plural = if expected == 1 { "" } else { "s" };
    Error::wrong_type(format!("expected {expected} argument{plural}, not {given}"))
}

fn argument(at: usize, names: &[&str]) -> String {
    names.get(at).map_or_else(|| format!("argument {at}"), |name| format!("argument {at} ({name})"))
}

#[cold]
fn blame(error: Error, culprit: &ValueView, args: &[ValueView], names: &[&str]) -> Error {
    let at = args.iter().position(|arg| std::ptr::eq(arg, culprit)).unwrap_or_default();
    error.about(format_args!("{}", argument(at, names)))
}

/// Enforces Rust's rules for the slices, since a caller may pass one tensor twice.
fn refuse_aliases(args: &[ValueView], borrows: &[BorrowKind], names: &[&str]) -> Result<()> {
    for borrowed in (0..args.len()).filter(|&at| borrows[at].is_some()) {
        let is_mutable = borrows[borrowed] == BorrowKind::Mutable;
        // Two shared slices may overlap, and a mutable one is checked in its own turn.
        let others = (0..args.len()).filter(|&at| {
            at != borrowed && (is_mutable || !borrows[at].is_some()) && may_hold_tensors(&args[at])
        });
        for other in others {
            let Some(own) = host_span(&args[borrowed]) else { break };
            let conflicts = |tensor: &ValueView| {
                host_span(tensor).is_some_and(|span| own.start < span.end && span.start < own.end)
                    && (is_mutable || tensor.is_writable_tensor_object())
            };
            if any_tensor(&args[other], conflicts)? {
                let (borrowed, other) = (argument(borrowed, names), argument(other, names));
                return Err(Error::value(if is_mutable {
                    format!("{borrowed} is written, and overlaps {other}")
                } else {
                    format!("{borrowed} is borrowed, and overlaps {other}, which could be written")
                }));
            }
        }
    }
    Ok(())
}

fn host_span(value: &ValueView) -> Option<Range<usize>> {
    value.is_tensor().then(|| TensorView::new(value).ok()?.host_span())?
}

/// Answers a call that came by the C calling convention.
///
/// # Safety
/// `args` is NULL or holds `count` valid values, and `result` is NULL or writable.
#[inline]
pub unsafe fn answer(
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
    body: impl FnOnce(&[ValueView]) -> Result<Value>,
) -> c_int {
    guard(|| {
        if count < 0 || (count > 0 && args.is_null()) || result.is_null() {
            return Err(Error::value("a call has a negative count, or NULL arguments or result"));
        }
        // SAFETY: `args` holds `count` values and `result` is writable, as this function requires.
        unsafe { result.write(body(slice(args.cast(), count as usize))?.into_raw()) };
        Ok(())
    })
}
