//! Makes Functions of the key hooks that callers register as raw pointers.
//!
//! Up to 0.1.13 a raw hook returns a bare integer or bool, and may throw. Later it returns a value,
//! which may hold an Error. Nothing marks which is which, and inlined code assumes its own kind,
//! but code of every release calls a Function in the same way. So the columns hold only Functions.

use super::key::{ANY_EQUAL, ANY_HASH};
use crate::abi::{TVMFFIAny, index};
use crate::error::{Error, ErrorBody, Result, catch_foreign};
use crate::function::Function;
use crate::sync::{NameTable, OnceCell};
use crate::types::{Column, TypeRecord};
use crate::value::{Any, Value};
use std::ffi::c_void;
use std::mem::transmute;

/// What a raw hook returns.
#[derive(Clone, Copy)]
enum Convention {
    /// An integer or a bool, as up to 0.1.13.
    Bare,
    /// An owned value, which may be an Error.
    Value,
}

/// The two registers that a value is returned in. A bare result is in the first, and a bool is
/// only in its lowest byte.
#[repr(C)]
#[derive(Clone, Copy)]
struct Registers {
    first: u64,
    second: u64,
}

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
    let is_hash = name == ANY_HASH.name().as_bytes();
    let is_equal = name == ANY_EQUAL.name().as_bytes();
    let Some(address) = value.as_pointer().filter(|_| is_hash || is_equal) else {
        // SAFETY: this function requires what `Column::set` does.
        return unsafe { Column::set(name, owner, value) };
    };
    if address.is_null() {
        return Err(Error::value("a type's key hook is NULL"));
    }
    let type_index = owner.index();
    if is_hash {
        // SAFETY: a pointer under this name is a hash hook, as this function requires.
        let hook = unsafe { transmute::<*mut c_void, RawHash>(address) };
        let hook = HashHook { hook, type_index, convention: OnceCell::new() };
        let hash = move |key: &Value| hook.call(key);
        return ANY_HASH.set(type_index, Function::typed("hash", hash));
    }
    // SAFETY: a pointer under this name is an equality hook, as this function requires.
    let hook = EqualHook(unsafe { transmute::<*mut c_void, RawEqual>(address) });
    let equal = move |a: &Value, b: &Value| hook.call(a, b).map(|(is_equal, _)| is_equal);
    ANY_EQUAL.set(type_index, Function::typed("equal", equal))?;
    RAW_EQUAL.try_get_or_insert(&type_index.to_ne_bytes(), || hook)?;
    Ok(())
}

impl Registers {
    /// # Safety
    /// A hook of `Convention::Value` has just returned these.
    unsafe fn into_int(self) -> Result<i64> {
        // SAFETY: such a hook returns an owned value in these two registers.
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
    /// The answer, and the hook's convention. That shows in every answer: the lowest byte of a bare
    /// bool is 0 or 1, and that of a value is the index of bool or of Error.
    fn call(self, a: &Value, b: &Value) -> Result<(bool, Convention)> {
        // SAFETY: both conventions take their keys by address.
        let answer = catch_foreign(|| unsafe { self.0(a, b) })?;
        if let bare @ (0 | 1) = answer.first as u8 {
            return Ok((bare == 1, Convention::Bare));
        }
        // SAFETY: a hook that returns a bare bool cannot give this byte.
        let answer = unsafe { answer.into_int() }?;
        Ok((answer != 0, Convention::Value))
    }
}

struct HashHook {
    hook: RawHash,
    type_index: i32,
    /// Set once a call has shown it.
    convention: OnceCell<Convention>,
}

impl HashHook {
    fn call(&self, key: &Value) -> Result<i64> {
        // A type's two hooks are compiled together, and so have one convention.
        if self.convention.get().is_none()
            && let Some(equal) = RAW_EQUAL.get(&self.type_index.to_ne_bytes())
        {
            let (_, convention) = equal.call(key, key)?;
            self.convention.get_or_init(|| convention);
        }
        // SAFETY: both conventions take the key by address.
        let answer = catch_foreign(|| unsafe { (self.hook)(key) })?;
        // With no equality hook to ask, the only sign is a first word that no returned value has.
        let may_be_value = answer.first == index::INT as u64 || answer.first == index::ERROR as u64;
        if !may_be_value {
            self.convention.get_or_init(|| Convention::Bare);
        }
        match self.convention.get() {
            Some(Convention::Bare) => Ok(answer.first as i64),
            // SAFETY: every answer so far has been that of a hook which returns a value.
            Some(Convention::Value) | None => unsafe { answer.into_int() },
        }
    }
}
