//! How map keys are hashed and compared, exactly as callers' inlined code does it.
#![forbid(unsafe_code)]

use crate::abi::index;
use crate::error::Result;
use crate::function::FunctionObj;
use crate::types::Attribute;
use crate::value::{Any, Normalized, TextKind, Value, hash};

pub(crate) static ANY_HASH: Attribute = Attribute::new("__any_hash__");
pub(crate) static ANY_EQUAL: Attribute = Attribute::new("__any_equal__");

/// A value prepared for searching. A raw string is searched for without being copied.
pub(crate) struct Key<'a> {
    value: Normalized<'a>,
    text: Option<(TextKind, &'a [u8])>,
}

/// The hook that `value`'s type has in this column. Text never uses one.
#[inline]
fn hook(column: &Attribute, value: &Value) -> Option<&'static Any> {
    let type_index = value.type_index();
    let may_have = type_index == index::OBJECT || type_index > index::BYTES;
    if may_have { column.get(type_index) } else { None }
}

/// Whether hashing this key runs a caller's code.
#[inline]
pub(super) fn has_hash_hook(key: &Value) -> bool {
    hook(&ANY_HASH, key).is_some()
}

/// The hash of a key that a table holds, ignoring any hook.
#[inline]
pub(super) fn stored_hash(key: &Any) -> u64 {
    let text = key.text_kind().and_then(|kind| Some((kind, key.as_text(kind)?)));
    plain_hash(key, text)
}

#[inline(always)]
fn plain_hash(value: &Value, text: Option<(TextKind, &[u8])>) -> u64 {
    match text {
        Some((kind, text)) => hash::mix(kind as u64, hash::bytes(text)),
        None => hash::mix(value.type_index() as u64, value.payload()),
    }
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub(crate) fn new(value: &'a Value) -> Result<Self> {
        // Numbers, objects and string objects are the common keys, and need no call.
        if let Some(word) = value.as_word() {
            if !matches!(value.type_index(), index::STR | index::BYTES) {
                return Ok(Self { value: word.into(), text: None });
            }
            if let Some(text) = value.as_str() {
                return Ok(Self { value: word.into(), text: Some((TextKind::Str, text)) });
            }
        }
        Self::of_any_form(value)
    }

    fn of_any_form(value: &'a Value) -> Result<Self> {
        let text = match value.text_kind() {
            Some(kind) => Some((kind, value.as_text(kind).ok_or_else(|| value.unusable())?)),
            None => None,
        };
        Ok(Self { value: value.normalized().ok_or_else(|| value.unusable())?, text })
    }

    /// May run a caller's hook.
    pub(crate) fn hash(&self) -> Result<u64> {
        let Some(hook) = hook(&ANY_HASH, &self.value) else { return Ok(self.plain_hash()) };
        let own_hash = call_hook(hook, [&self.value])?;
        Ok(hash::mix(self.value.type_index() as u64, own_hash))
    }

    /// The hash, ignoring any hook.
    #[inline(always)]
    pub(super) fn plain_hash(&self) -> u64 {
        plain_hash(&self.value, self.text)
    }

    #[inline]
    pub(super) fn has_equality_hook(&self) -> bool {
        hook(&ANY_EQUAL, &self.value).is_some()
    }

    #[inline(always)]
    pub(crate) fn has_any_hook(&self) -> bool {
        let is_object = self.text.is_none() && self.value.type_index() >= index::OBJECT;
        is_object && (self.has_equality_hook() || has_hash_hook(&self.value))
    }

    /// Equality as far as it can be told with no hook.
    #[inline(always)]
    pub(super) fn matches(&self, other: &Value) -> bool {
        self.value.is_identical(other)
            || self.text.is_some_and(|(kind, text)| other.as_text(kind) == Some(text))
    }

    /// Whether `other` is worth passing to `equals`.
    pub(super) fn may_equal(&self, other: &Value) -> bool {
        self.value.type_index() == other.type_index()
    }

    /// May run a caller's hook.
    #[inline]
    pub(crate) fn equals(&self, other: &Value) -> Result<bool> {
        if self.matches(other) {
            return Ok(true);
        }
        match hook(&ANY_EQUAL, &self.value) {
            Some(hook) if self.may_equal(other) => Ok(call_hook(hook, [other, &self.value])? != 0),
            _ => Ok(false),
        }
    }
}

/// Calls a hash hook with one key, or an equality hook with two. `raw_hooks` has made a Function
/// of any that was registered as a pointer.
fn call_hook<const N: usize>(hook: &Value, keys: [&Value; N]) -> Result<u64> {
    let answer = hook.cast::<&FunctionObj>()?.call_with(keys)?;
    Ok(answer.cast::<i64>()? as u64)
}
