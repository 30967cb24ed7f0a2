//! What every reflected type gets without asking: an initialiser, deep copy, repr, hash and order.

mod class;
mod compare;
mod copy;
mod hash;
mod init;
mod repr;
mod repr_leaf;
mod storage;
mod walk;

pub(crate) use class::register_class;
pub(crate) use compare::{COMPARE, EQUAL, compare, compare_integers, equal};
pub(crate) use copy::deep_copy;
pub(crate) use hash::{HASH, hash, hash_integer};
pub(crate) use init::register_init;
pub(crate) use repr::{REPR, repr};
pub(crate) use repr_leaf::{device_text, path_repr, step_repr};
pub(crate) use storage::{Converter, Storage};
