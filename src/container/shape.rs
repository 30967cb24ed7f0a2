//! Shape: a fixed run of integers.

use crate::abi::{TVMFFIShapeCell, index};
use crate::error::{Error, Result};
use crate::object::{Body, Obj, Ref};
use crate::value::Value;
use std::ops::Deref;

pub(crate) type ShapeObj = Obj<TVMFFIShapeCell>;
pub(crate) type Shape = Ref<TVMFFIShapeCell>;

// SAFETY: every Shape has this cell.
unsafe impl Body for TVMFFIShapeCell {
    const KEY: &'static str = "ffi.Shape";

    fn type_index() -> i32 {
        index::SHAPE
    }
}

impl ShapeObj {
    pub(crate) fn extents(&self) -> &[i64] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: a Shape keeps its extents, and never changes them.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

impl Shape {
    pub(crate) fn of(extents: &[i64]) -> Result<Self> {
        let size = extents.len();
        // SAFETY: the body is a Shape's, and the tail has room for the extents.
        let shape = unsafe {
            Self::with_tail(index::SHAPE, size_of_val(extents), |tail| {
                tail.cast::<i64>().copy_from_nonoverlapping(extents.as_ptr(), size);
                TVMFFIShapeCell { data: tail.cast(), size }
            })
        };
        shape.ok_or_else(|| Error::no_memory(format!("a Shape of {size} extents")))
    }
}

/// `None` unless every value is an int.
pub(crate) fn as_ints(values: &[impl Deref<Target = Value>]) -> Result<Option<Vec<i64>>> {
    let mut ints = Vec::new();
    ints.try_reserve_exact(values.len())?;
    ints.extend(values.iter().map_while(|value| value.as_int()));
    Ok((ints.len() == values.len()).then_some(ints))
}
