//! Tensors: counted objects, views of anyone's, and borrowed slices with a shape.

mod layout;
mod object;
mod slices;
mod view;

pub(crate) use layout::Layout;
pub use object::Tensor;
pub use slices::{TensorMut, TensorRef};
pub use view::TensorView;
