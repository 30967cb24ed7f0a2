//! Array, List, Shape, Map and Dict, in the layouts that callers' inlined code reads and writes.
//!
//! | | Items can be borrowed | Changed in place |
//! | --- | --- | --- |
//! | A `Sequence` | `Array` | `List` |
//! | A `Table` | `Map` | `Dict` |
//!
//! `Sequence` and `Table` change through `&self`, and their methods that do so are private to this
//! folder. They are sound by one rule: a container is either lent or changed, never both. An Array
//! or a Map is changed only by its builder or its sole owner. A List or a Dict lends nothing: its
//! safe methods return copies, and run no caller's code while they hold a reference to an item.

mod array;
mod dense;
mod dict;
mod either;
mod items;
pub(crate) mod key;
mod list;
mod map;
#[cfg(test)]
mod model_tests;
mod raw_hooks;
mod sequence;
mod shape;
mod table;
mod table_mut;

pub(crate) use array::{Array, ArrayBody, ArrayBuilder, ArrayObj};
pub(crate) use dict::{Dict, DictBody, DictObj};
pub(crate) use either::{Container, is_container};
pub(crate) use items::Items;
pub(crate) use list::{List, ListObj};
pub(crate) use map::{Map, MapBody, MapBuilder, MapObj};
pub(crate) use raw_hooks::register_attribute;
pub(crate) use sequence::{Sequence, position};
pub(crate) use shape::{Shape, ShapeObj, as_ints};
pub(crate) use table::Table;
