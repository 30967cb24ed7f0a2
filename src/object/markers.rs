//! Two plain objects that mean something by their address alone.

use super::{Object, ObjectRef, Shared};
use crate::sync::OnceCell;

type Marker = OnceCell<Shared<ObjectRef>>;

fn get(marker: &'static Marker) -> &'static Object {
    // SAFETY: a plain object has no body to change.
    marker.get_or_init(|| unsafe { Shared::new(ObjectRef::new(())) })
}

/// Stands for a value that is not there, where None would be a value.
pub(crate) fn invalid_object() -> &'static Object {
    static INVALID: Marker = OnceCell::new();
    get(&INVALID)
}

/// Separates an initialiser's positional arguments from its named ones.
pub(crate) fn kwargs_object() -> &'static Object {
    static KWARGS: Marker = OnceCell::new();
    get(&KWARGS)
}
