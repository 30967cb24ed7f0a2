//! Two plain objects that mean something by their address alone.
#![forbid(unsafe_code)]

use super::{Object, ObjectRef};
use crate::sync::OnceCell;

/// Stands for a value that is not there, where None would be a value.
pub(crate) fn invalid_object() -> &'static Object {
    static INVALID: OnceCell<ObjectRef> = OnceCell::new();
    INVALID.get_or_init(|| ObjectRef::new(()))
}

/// Separates an initialiser's positional arguments from its named ones.
pub(crate) fn kwargs_object() -> &'static Object {
    static KWARGS: OnceCell<ObjectRef> = OnceCell::new();
    KWARGS.get_or_init(|| ObjectRef::new(()))
}
