//! Declaring what a function takes.

use crate::builtin;
use crate::{Function, Result};

impl Function {
    /// A new function that checks each call against `signature`, and adds its defaults. Streams
    /// take its word for what is read and what is written. A bad one is a `ValueError`.
    ///
    /// ```
    /// use tenon::{Function, TensorView};
    ///
    /// let size = Function::new(|_: TensorView, factor: i64| 2 * factor)?;
    /// let size = size.declare("x: float32[2], factor: int = 3")?;
    /// assert_eq!(size.call::<i64>((&[0f32; 2],))?, 6);
    /// assert_eq!(size.call::<i64>((&[0f32; 3],)).unwrap_err().kind(), "ValueError");
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn declare(&self, signature: &str) -> Result<Self> {
        builtin::FUNCTION_DECLARE.call((self, signature, ()))
    }

    /// Its signature, if it is declared.
    pub fn signature(&self) -> Result<Option<String>> {
        builtin::FUNCTION_SIGNATURE.call((self,))
    }
}
