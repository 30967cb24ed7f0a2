//! Finds a function's name.
#![forbid(unsafe_code)]

use super::{FunctionObj, Origin, registry};
use crate::error::Lossy;
use crate::types;
use crate::value::AnyView;
use std::borrow::Cow;

impl FunctionObj {
    /// A library's function knows its name. A global or a method may be anyone's object, with no
    /// room for one, so it is sought where it is registered, in linear time.
    #[cold]
    pub(crate) fn name(&self) -> Option<Cow<'_, [u8]>> {
        if let Some(named) = self.as_named()
            && named.origin != Origin::Callback
        {
            return Some(Cow::Borrowed(&named.name));
        }
        if let Some(global) = registry::name_of(self) {
            return Some(Cow::Borrowed(global));
        }
        for record in types::all().ok()? {
            if let Some(method) = record.method_name(&AnyView::from(self)) {
                return Some([record.key(), b".", method].concat().into());
            }
        }
        None
    }

    /// The name in backquotes, for a message.
    #[cold]
    pub(crate) fn label(&self) -> String {
        self.name().map_or("an unnamed function".into(), |name| format!("`{}`", Lossy(&name)))
    }
}
