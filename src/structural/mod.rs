//! Walks that follow a value's structure: equality, hashing, visiting and mutation.

mod types;

pub(crate) use types::*;
