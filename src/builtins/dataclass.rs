//! The globals and hooks of dataclasses.
#![forbid(unsafe_code)]

use super::def;
use crate::abi::index;
use crate::dataclass::*;
use crate::error::Result;
use crate::function::{Function, FunctionObj};
use crate::object::{Body, Obj};
use crate::reflect::{AccessPathBody, AccessStepBody};
use crate::types;
use crate::value::{Any, AnyView, BigIntBody};
use std::cmp::Ordering;

pub(super) fn register() -> Result<()> {
    def("ffi.DeepCopy", deep_copy);
    def("ffi.ReprPrint", |value: Any| repr(&value));
    def("ffi.RecursiveHash", |value: Any| hash(&value));
    def("ffi.RecursiveEq", |left: Any, right: Any| equal(&left, &right));
    def_order("ffi.RecursiveLt", Ordering::is_lt);
    def_order("ffi.RecursiveLe", Ordering::is_le);
    def_order("ffi.RecursiveGt", Ordering::is_gt);
    def_order("ffi.RecursiveGe", Ordering::is_ge);

    def("ffi._RegisterFFIInit", |type_index: i32| register_init(types::require(type_index)?));
    def("ffi.MakeFieldGetter", |static_type: i32| {
        Ok(Storage::of(static_type)?.getter().map_or(0, |getter| getter as usize))
    });

    REPR.set(AccessStepBody::type_index(), Function::typed("__ffi_repr__", step_repr))?;
    REPR.set(AccessPathBody::type_index(), Function::typed("__ffi_repr__", path_repr))?;
    big_int_hooks()
}

fn def_order(name: &'static str, holds: fn(Ordering) -> bool) {
    def(name, move |left: Any, right: Any| compare(&left, &right).map(holds));
}

/// Tenon's own walks know BigInts. These are for callers that look the hooks up themselves.
fn big_int_hooks() -> Result<()> {
    type BigInt = Obj<BigIntBody>;
    fn order(left: &BigInt, right: &BigInt) -> Ordering {
        compare_integers(&AnyView::from(left), &AnyView::from(right))
    }
    let hash = |int: &BigInt, _: &FunctionObj| hash_integer(&AnyView::from(int));
    let equal = |left: &BigInt, right: &BigInt, _: &FunctionObj| order(left, right).is_eq();
    let compare = |left: &BigInt, right: &BigInt, _: &FunctionObj| order(left, right) as i32;
    HASH.set(index::BIG_INT, Function::typed("ffi.BigInt.__ffi_hash__", hash))?;
    EQUAL.set(index::BIG_INT, Function::typed("ffi.BigInt.__ffi_eq__", equal))?;
    COMPARE.set(index::BIG_INT, Function::typed("ffi.BigInt.__ffi_compare__", compare))
}
