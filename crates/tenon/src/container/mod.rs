//! The ABI's containers, and Rust's collections as those.

mod collections;
mod search;
mod sequence;
mod table;

pub(crate) use search::{any_tensor, may_hold_tensors};
pub use sequence::{Array, List};
pub use table::{Dict, Map};

use crate::Result;

/// As `Iterator::collect`, but running out of memory is an error.
fn try_collect<T>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for item in items {
        all.try_reserve(1)?;
        all.push(item?);
    }
    Ok(all)
}
