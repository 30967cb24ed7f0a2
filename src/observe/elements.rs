//! A tensor that a call has, and where its elements are.

use super::geometry::Geometry;
use super::memory::Memory;
use crate::abi::index;
use crate::error::{Error, Result};
use crate::tensor::{Layout, Tensor, TensorObj};
use crate::value::{AnyView, Value};

/// A tensor whose memory stays valid for as long as this value lives.
pub(super) enum TensorRef<'a> {
    /// A `DLTensor*` argument. One inside a container is ignored, since it may dangle.
    Bare(AnyView<'a>),
    /// Owned, since a call may take it out of its container.
    Object(Tensor),
}

/// A tensor's elements.
pub(super) struct Elements<'a> {
    pub(super) layout: Layout<'a>,
    pub(super) geometry: Geometry,
    /// From the start of the lowest element to the end of the highest.
    pub(super) memory: Memory<'a>,
}

impl<'a> TensorRef<'a> {
    /// `None` unless the value is a tensor object.
    pub(super) fn of_value(value: &Value) -> Option<Self> {
        let value = value.normalized()?;
        let tensor: &TensorObj = value.downcast()?;
        Some(Self::Object(tensor.to_owned()))
    }

    /// `None` unless the argument is a tensor object or a `DLTensor*`.
    pub(super) fn of_argument(arg: AnyView<'a>) -> Option<Self> {
        let is_bare = arg.type_index() == index::DLTENSOR_PTR && arg.is_tensor();
        if is_bare { Some(Self::Bare(arg)) } else { Self::of_value(&arg) }
    }

    pub(super) fn view(&self) -> AnyView<'_> {
        match self {
            Self::Bare(view) => *view,
            Self::Object(tensor) => AnyView::from(&**tensor),
        }
    }

    pub(super) fn layout(&self) -> Result<Layout<'_>> {
        self.view().tensor_layout().unwrap_or_else(|| Err(self.view().unusable()))
    }

    /// False for a bare tensor, which has no flags.
    pub(super) fn is_read_only(&self) -> bool {
        matches!(self, Self::Object(tensor) if tensor.is_read_only())
    }

    pub(super) fn elements(&self) -> Result<Elements<'_>> {
        let layout = self.layout()?;
        let geometry = Geometry::of(layout)?;
        let start = lowest_address(layout, &geometry)
            .ok_or_else(|| Error::value("its data is NULL, or at an impossible address"))?;
        // SAFETY: the range spans the tensor's elements, which `self` keeps while it is borrowed.
        let memory = unsafe { Memory::new(layout.raw.device, start, geometry.size) };
        Ok(Elements { layout, geometry, memory })
    }
}

/// 0 for a tensor with no elements, and `None` if the elements would leave the address space.
fn lowest_address(layout: Layout<'_>, geometry: &Geometry) -> Option<usize> {
    if geometry.size == 0 {
        return Some(0);
    }
    let data = layout.raw.data.addr();
    let first = data.checked_add(layout.raw.byte_offset as usize)?;
    let lowest = first.checked_sub(geometry.first)?;
    let fits = data != 0 && lowest != 0 && lowest.checked_add(geometry.size).is_some();
    fits.then_some(lowest)
}
