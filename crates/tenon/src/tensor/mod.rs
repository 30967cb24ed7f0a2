//! Tensors: counted objects, views of anyone's, and borrowed slices with a shape.

mod layout;
mod lock;
mod object;
mod slices;
mod subview;
mod view;

pub(crate) use layout::Layout;
pub(crate) use lock::{Uses, unlocked};
pub use object::Tensor;
pub use slices::{TensorMut, TensorRef};
pub use subview::Slice;
pub use view::TensorView;
