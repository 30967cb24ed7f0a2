//! What a function is called.
#![forbid(unsafe_code)]

use super::{FunctionObj, Origin, registry};
use crate::error::{Error, ErrorRef, Lossy};
use crate::types;
use crate::value::AnyView;
use std::borrow::Cow;
use std::fmt::Display;

impl FunctionObj {
    /// A library's function knows its name. A global or a method may be anyone's object, with no
    /// room for one, so it is sought where it is registered, in linear time.
    #[cold]
    pub(crate) fn name(&self) -> Option<Cow<'_, [u8]>> {
        if let Some(named) = self.as_named().filter(|named| named.origin != Origin::Callback) {
            return Some(Cow::Borrowed(&named.name));
        }
        registry::name_of(self).map(Cow::Borrowed).or_else(|| {
            types::all().ok()?.iter().find_map(|record| {
                let name = record.method_name(&AnyView::from(self))?;
                Some([record.key(), b".", name].concat().into())
            })
        })
    }

    /// The name in backquotes, for a message.
    #[cold]
    pub(crate) fn label(&self) -> String {
        self.name().map_or("an unnamed function".into(), |name| format!("`{}`", Lossy(&name)))
    }
}

impl Error {
    /// The same error, with `place` before its message.
    #[cold]
    pub(crate) fn within(self, place: impl Display) -> Self {
        // This kind stands for an exception that Python holds, and has no message.
        if self.kind() == b"EnvErrorAlreadySet" {
            return self;
        }
        let error = self.into_object();
        let message = format!("{place}: {}", Lossy(error.message()));
        let texts = [error.kind(), message.as_bytes(), error.backtrace()];
        ErrorRef::create(texts, error.links()).unwrap_or(error).into()
    }
}
