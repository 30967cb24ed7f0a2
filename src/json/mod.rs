//! JSON text, with NaN and the infinities. Objects are Maps and arrays are Arrays.
#![forbid(unsafe_code)]

mod number;
mod parse;
mod scan;
mod write;

pub(crate) use parse::parse;
pub(crate) use write::stringify;

use crate::error::{Error, Result, with_stack};

/// How deeply containers may nest, in a text or in an object graph.
const MAX_DEPTH: usize = 100_000;

const POWERS_OF_TEN: [u128; 23] = {
    let mut powers = [1; 23];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// How many containers a walk is inside.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth(usize);

impl Depth {
    /// Runs `body` one level further in, unless that is past the limit.
    #[inline]
    pub(crate) fn enter<T>(self, body: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let inner = Self(self.0 + 1);
        if inner.0 > MAX_DEPTH {
            return Err(too_deep());
        }
        // The room that `with_stack` leaves is enough for several levels.
        if inner.0.is_multiple_of(8) { with_stack(|| body(inner)) } else { body(inner) }
    }
}

#[cold]
fn too_deep() -> Error {
    Error::value(format!("JSON values and object graphs may nest at most {MAX_DEPTH} deep"))
}
