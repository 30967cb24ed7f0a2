//! Makes Functions of the key hooks that callers register as raw pointers.
//!
//! Up to 0.1.13 a raw hook returns a bare integer or bool, and may throw. Later it returns a value,
//! which may hold an Error. Nothing marks which is which, and inlined code assumes its own kind,
//! but code of every release calls a Function in the same way. So the columns hold only Functions.

use super::key::{ANY_EQUAL, ANY_HASH};
use crate::abi::{TVMFFIAny, index};
use crate::error::{Error, ErrorBody, Result, catch_foreign};
use crate::function::Function;
use crate::sync::NameTable;
use crate::types::{Attribute, Column, TypeRecord};
use crate::value::{Any, Value};
use std::mem::transmute;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The two registers that a value is returned in. A bare result is in the first, and a bool is
/// only in its lowest byte.
#[repr(C)]
#[derive(Clone, Copy)]
struct Registers(u64, u64);

type RawHash = unsafe extern "C-unwind" fn(&Value) -> Registers;
type RawEqual = unsafe extern "C-unwind" fn(&Value, &Value) -> Registers;

/// The hooks behind the Functions in `ANY_EQUAL`, by the bytes of the type's index.
static RAW_EQUAL: NameTable<EqualHook> = NameTable::new();

/// Sets a type's attribute on behalf of a caller.
///
/// # Safety
/// As for `Column::set`. A pointer for `__any_hash__` or `__any_equal__` may be of either kind.
pub(crate) unsafe fn register_attribute(
    name: &[u8],
    owner: &TypeRecord,
    value: &Value,
) -> Result<()> {
    let is =
        |hook: &Attribute| Column::find(name).is_some_and(|it| std::ptr::eq(it, hook.column()));
    let Some(address) = value.as_pointer().filter(|_| is(&ANY_HASH) || is(&ANY_EQUAL)) else {
        // SAFETY: this function requires what `Column::set` does.
        return unsafe { Column::set(name, owner, value) };
    };
    if address.is_null() {
        return Err(Error::value("a type's key hook is NULL"));
    }
    let type_index = owner.index();
    if is(&ANY_HASH) {
        // SAFETY: a pointer under this name is a hash hook, as this function requires.
        let hook = unsafe { transmute::<*mut std::ffi::c_void, RawHash>(address) };
        let hook = HashHook { hook, type_index, kind: AtomicU8::new(UNKNOWN) };
        return ANY_HASH
            .set(type_index, Function::typed("hash", move |key: &Value| hook.call(key)));
    }
    // SAFETY: a pointer under this name is an equality hook, as this function requires.
    let hook = EqualHook(unsafe { transmute::<*mut std::ffi::c_void, RawEqual>(address) });
    let equal = move |a: &Value, b: &Value| Ok(hook.call(a, b)?.0);
    ANY_EQUAL.set(type_index, Function::typed("equal", equal))?;
    RAW_EQUAL.try_get_or_insert(&type_index.to_ne_bytes(), || hook)?;
    Ok(())
}

const UNKNOWN: u8 = 0;
const BARE: u8 = 1;
const VALUE: u8 = 2;

impl Registers {
    /// # Safety
    /// A hook of the newer kind has just returned these.
    unsafe fn into_int(self) -> Result<i64> {
        // SAFETY: by the caller's promise they are an owned value.
        let value = unsafe { Any::from_owned(transmute::<Self, TVMFFIAny>(self)) };
        match value.into_ref::<ErrorBody>() {
            Ok(error) => Err(error.into()),
            Err(value) => value.cast::<i64>(),
        }
    }
}

#[derive(Clone, Copy)]
struct EqualHook(RawEqual);

impl EqualHook {
    /// The answer, and the hook's kind. That shows in every answer: the lowest byte of a bare bool
    /// is 0 or 1, and that of a value is the index of bool or of Error.
    fn call(self, a: &Value, b: &Value) -> Result<(bool, u8)> {
        // SAFETY: both kinds take their keys by address.
        let answer = catch_foreign(|| unsafe { self.0(a, b) })?;
        match answer.0 as u8 {
            bare @ (0 | 1) => Ok((bare == 1, BARE)),
            // SAFETY: a hook of the older kind cannot give this byte.
            _ => Ok((unsafe { answer.into_int() }? != 0, VALUE)),
        }
    }
}

struct HashHook {
    hook: RawHash,
    type_index: i32,
    /// Relaxed: it guards no data, and a thread that still reads `UNKNOWN` works it out again.
    kind: AtomicU8,
}

impl HashHook {
    fn call(&self, key: &Value) -> Result<i64> {
        if self.kind.load(Relaxed) == UNKNOWN
            && let Some(equal) = RAW_EQUAL.get(&self.type_index.to_ne_bytes())
        {
            // A type's two hooks are compiled together.
            self.kind.store(equal.call(key, key)?.1, Relaxed);
        }
        // SAFETY: both kinds take the key by address.
        let answer = catch_foreign(|| unsafe { (self.hook)(key) })?;
        // With no equality hook to ask, a first word that no value of a hash has is the only sign.
        if ![index::INT, index::ERROR].map(|index| index as u64).contains(&answer.0) {
            let _ = self.kind.compare_exchange(UNKNOWN, BARE, Relaxed, Relaxed);
        }
        match self.kind.load(Relaxed) {
            BARE => Ok(answer.0 as i64),
            // SAFETY: the hook is of the newer kind, as far as anything can show.
            _ => unsafe { answer.into_int() },
        }
    }
}
