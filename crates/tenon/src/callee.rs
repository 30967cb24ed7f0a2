//! Calls a typed Rust function with a caller's values.

use crate::args::{BorrowKind, for_each_arity};
use crate::container::{any_tensor, may_hold_tensors};
use crate::convert::schema_of;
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
    /// How signatures describe the type, in TVM FFI's JSON.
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

/// Implements `Param` for a borrowed type, and for an option of it. The arguments are its generics,
/// the type, the type with the lifetime `'a`, its schema's name, its `BorrowKind`, and its reader.
macro_rules! borrowed_param {
    (
        [$($generics:tt)*] $type:ty, $during:ty, $key:literal, $borrow:ident,
        |$value:ident| $read:expr
    ) => {
        // SAFETY: each use of this macro gives the `BorrowKind` that matches its type.
        unsafe impl<$($generics)*> $crate::Param for $type {
            type During<'a> = $during;
            const BORROW: $crate::args::BorrowKind = $crate::args::BorrowKind::$borrow;

            fn describe() -> String {
                $crate::convert::schema_of($key)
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
                $crate::convert::generic_schema("Optional", &[$crate::convert::schema_of($key)])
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
        schema_of("Any")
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
                $(
                    // SAFETY: no other argument aliases a slice, and nothing outside the call uses
                    // its elements, as this function requires.
                    let $name = unsafe { $type::read($name) }
                        .map_err(|why| name_argument(why, $name, args, names))?;
                )*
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

/// How a message names an argument: `argument 0 (x)`.
fn label(position: usize, names: &[&str]) -> String {
    match names.get(position) {
        Some(name) => format!("argument {position} ({name})"),
        None => format!("argument {position}"),
    }
}

/// Says in an error that it is about `arg`, which is one of `args`.
#[cold]
fn name_argument(error: Error, arg: &ValueView, args: &[ValueView], names: &[&str]) -> Error {
    let position = args.iter().position(|other| std::ptr::eq(other, arg)).unwrap_or_default();
    error.about(format_args!("{}", label(position, names)))
}

/// Enforces Rust's rules for the slices, since a caller may pass one tensor twice.
fn refuse_aliases(args: &[ValueView], borrows: &[BorrowKind], names: &[&str]) -> Result<()> {
    for slice in (0..args.len()).filter(|&at| borrows[at].is_some()) {
        let is_mutable = borrows[slice] == BorrowKind::Mutable;
        for other in (0..args.len()).filter(|&at| at != slice && may_hold_tensors(&args[at])) {
            // Two shared slices may overlap, and a mutable one is checked in its own turn.
            if !is_mutable && borrows[other].is_some() {
                continue;
            }
            let Some(span) = host_span(&args[slice]) else { break };
            let conflicts = |tensor: &ValueView| {
                let overlaps = host_span(tensor)
                    .is_some_and(|theirs| span.start < theirs.end && theirs.start < span.end);
                overlaps && (is_mutable || tensor.is_writable_tensor_object())
            };
            if any_tensor(&args[other], conflicts)? {
                let slice = label(slice, names);
                let other = label(other, names);
                return Err(Error::value(if is_mutable {
                    format!("{slice} is written, and overlaps {other}")
                } else {
                    format!("{slice} is borrowed, and overlaps {other}, which could be written")
                }));
            }
        }
    }
    Ok(())
}

fn host_span(value: &ValueView) -> Option<Range<usize>> {
    if !value.is_tensor() {
        return None;
    }
    TensorView::new(value).ok()?.host_span()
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
        // SAFETY: `args` holds `count` valid values, as this function requires.
        let args = unsafe { slice(args.cast(), count as usize) };
        let value = body(args)?;
        // SAFETY: `result` is not NULL, and so is writable.
        unsafe { result.write(value.into_raw()) };
        Ok(())
    })
}
