//! Declares Tenon's own types whose indices are given out at run time.

use super::{NewType, TypeRecord};
use crate::object::Body;

/// Implements `Body` for a type that is known by its key:
/// `dynamic_type!(unsafe IntEnumBody = "ffi.IntEnum", parent = EnumBody, child_slots = 0)`.
/// The last two are optional, and must match what callers' headers declare.
///
/// `unsafe` stands for the promises of `Body` and `SelfContained`: callers make such objects too,
/// with this very layout.
///
/// `dynamic_type!(final Stream = "tenon.Stream")` is for a type whose body only Tenon knows, and so
/// whose objects only Tenon can make. A subtype that someone registers does not count as one. The
/// body must be `Send` and `Sync`.
macro_rules! dynamic_type {
    (final $body:ty = $key:literal) => {
        // SAFETY: only Rust's own rules apply to a body that no caller reads.
        unsafe impl $crate::object::SelfContained for $body {}

        // SAFETY: the compiler checks the bounds. C may pass any handle to any thread.
        unsafe impl $crate::object::ThreadSafe for $body where $body: Send + Sync {}

        // SAFETY: no header has the layout, and the type has no creator.
        unsafe impl $crate::object::Body for $body {
            const KEY: &'static str = $key;

            #[inline]
            fn type_index() -> i32 {
                static INDEX: $crate::sync::OnceCell<i32> = $crate::sync::OnceCell::new();
                *INDEX.get_or_init(|| $crate::types::register_own::<()>($key, 0))
            }
        }
    };
    (unsafe $body:ty = $key:literal $(, child_slots = $slots:literal)?) => {
        $crate::types::dynamic_type!(unsafe $body = $key, parent = () $(, child_slots = $slots)?);
    };
    (unsafe $body:ty = $key:literal, parent = $parent:ty $(, child_slots = $slots:literal)?) => {
        // SAFETY: `unsafe` in the macro's call asserts that every value of the body is valid.
        unsafe impl $crate::object::SelfContained for $body {}

        // SAFETY: `unsafe` in the macro's call asserts that callers' objects have this layout.
        unsafe impl $crate::object::Body for $body {
            const KEY: &'static str = $key;

            #[inline]
            fn type_index() -> i32 {
                static INDEX: $crate::sync::OnceCell<i32> = $crate::sync::OnceCell::new();
                *INDEX.get_or_init(|| $crate::types::register_own::<$parent>($key, 0 $(+ $slots)?))
            }

            #[inline]
            fn covers(type_index: i32) -> bool {
                $crate::types::is_instance(type_index, Self::type_index())
            }
        }
    };
}
pub(crate) use dynamic_type;

/// Registers a type for `dynamic_type!`, and gives its index. That cannot fail: a known key gives
/// its existing type, and built-in parents allow overflow.
#[cold]
pub(crate) fn register_own<Parent: Body>(key: &str, child_slots: i32) -> i32 {
    let key = key.as_bytes();
    let parent = super::get(Parent::type_index());
    let new = NewType { key, parent, static_index: None, child_slots, can_overflow: true };
    super::register(new).map(TypeRecord::index).expect("a built-in type can be registered")
}

/// Whether a type is `base` or descends from it.
#[inline]
pub(crate) fn is_instance(type_index: i32, base: i32) -> bool {
    // A type's index is always above its parent's.
    type_index == base || type_index > base && descends(type_index, base)
}

#[inline]
fn descends(type_index: i32, base: i32) -> bool {
    let Some(record) = super::get(type_index) else { return false };
    let Some(base) = super::get(base) else { return false };
    let depth = base.ancestors().len();
    record.ancestors().get(depth).is_some_and(|&ancestor| std::ptr::eq(ancestor, base))
}
