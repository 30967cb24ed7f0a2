//! Makes tensor objects of other packages' arrays, and the reverse.
//!
//! The direct readers give `None` for anything unusual. The package's Python code then converts
//! the array through its public interface, or says why it cannot.

pub mod alias;
pub mod dlpack;
pub mod lent;
pub mod numpy;
pub mod torch;
pub mod wrapped;
