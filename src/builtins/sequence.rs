//! The globals of Array, List and Shape.
#![forbid(unsafe_code)]

use super::{def, def_packed};
use crate::container::{Array, ArrayObj, List, ListObj, Shape, as_ints};
use crate::convert::{FromAny, HasSchema, Of, Schema};
use crate::error::{Error, Result};
use crate::value::{Any, AnyView, Value};
use std::borrow::Cow;

/// The parameter of a global that changes a List. Upstream's schema for those names the item type.
type Changed<'a> = Of<&'a ListObj, (Any,)>;

pub(super) fn register() {
    def_packed("ffi.Array", |items| Array::from_views(items).map(Any::from));
    def("ffi.ArrayGetItem", |array: &ArrayObj, index: i64| array.get(index));
    def("ffi.ArraySize", |array: &ArrayObj| array.len());
    def("ffi.ArrayContains", |array: &ArrayObj, item: &Value| array.contains(item));

    def_packed("ffi.List", |items| {
        List::collect(items.iter().map(|item| item.to_any())).map(Any::from)
    });
    def("ffi.ListGetItem", |list: &ListObj, index: i64| list.get(index));
    def("ffi.ListSize", |list: &ListObj| list.len());
    def("ffi.ListContains", |list: &ListObj, item: &Value| list.contains(item));
    def("ffi.ListSetItem", |list: Changed, index: i64, item: Any| list.set(index, item));
    def("ffi.ListAppend", |list: Changed, item: Any| list.push(item));
    def("ffi.ListInsert", |list: Changed, index: i64, item: Any| list.insert(index, item));
    def("ffi.ListPop", |list: Changed, index: i64| list.remove(index));
    def("ffi.ListErase", |list: Changed, index: i64| list.remove(index).map(drop));
    def("ffi.ListEraseRange", |list: Changed, start: i64, end: i64| list.replace(start, end, &[]));
    def("ffi.ListReplaceSlice", |list: Changed, start: i64, end: i64, with: NewItems| {
        list.replace(start, end, with.0.items())
    });
    def("ffi.ListReverse", |list: Changed| list.reverse());
    def("ffi.ListClear", |list: Changed| list.replace(0, list.len() as i64, &[]));
    def("ffi.ListReserve", |list: Changed, capacity: i64| list.reserve(capacity.max(0) as usize));

    def_packed("ffi.Shape", shape);
}

/// The items of a List, which may be the one being changed, or of an Array.
struct NewItems<'a>(Cow<'a, ArrayObj>);

impl HasSchema for NewItems<'_> {
    fn schema() -> Schema {
        Changed::schema()
    }
}

impl FromAny for NewItems<'_> {
    type Arg<'a> = NewItems<'a>;

    fn from_any(value: &Value) -> Result<Option<NewItems<'_>>> {
        Ok(value.to_array()?.map(NewItems))
    }
}

fn shape(extents: &[AnyView<'_>]) -> Result<Any> {
    let extents = as_ints(extents)?
        .ok_or_else(|| Error::value("Expect shape to take list of int arguments"))?;
    Shape::of(&extents).map(Any::from)
}
