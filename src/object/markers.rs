//! Two plain objects that mean something by their address alone.
#![forbid(unsafe_code)]

use super::{Object, ObjectRef};
use std::sync::LazyLock;

/// Stands for a value that is not there, where None would be a value.
pub(crate) fn invalid_object() -> &'static Object {
    static INVALID: LazyLock<ObjectRef> = LazyLock::new(|| ObjectRef::new(()));
    &INVALID
}

/// Separates an initialiser's positional arguments from its named ones.
pub(crate) fn kwargs_object() -> &'static Object {
    static KWARGS: LazyLock<ObjectRef> = LazyLock::new(|| ObjectRef::new(()));
    &KWARGS
}
