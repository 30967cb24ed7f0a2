//! Declaring what a function takes.

use crate::builtin;
use crate::{Error, Function, Result, Value, ValueView};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

/// A bit for each of a function's first 32 parameters that it is declared to write. Until its
/// signature has been read, every bit is set. Accesses are relaxed, since either value is right.
pub(crate) struct WrittenParameters(AtomicU32);

impl WrittenParameters {
    pub(crate) fn unknown() -> Self {
        Self(AtomicU32::new(u32::MAX))
    }

    #[inline(always)]
    pub(crate) fn may_include(&self, positions: u32) -> bool {
        positions != 0 && self.0.load(Ordering::Relaxed) & positions != 0
    }
}

impl Clone for WrittenParameters {
    fn clone(&self) -> Self {
        Self(AtomicU32::new(self.0.load(Ordering::Relaxed)))
    }
}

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

    /// The runtime cannot refuse these, since a bare `DLTensor*` has no flag for read-only memory.
    /// `shared_slices` has a bit for each argument that is a `&` slice, or an option of one.
    #[cold]
    pub(crate) fn refuse_written_slices(
        &self,
        shared_slices: u32,
        args: &[ValueView],
    ) -> Result<()> {
        let mut written = 0;
        for (position, parameter) in self.parameters()?.iter().enumerate().take(32) {
            let access: String = parameter["access"].get()?;
            if !matches!(access.as_str(), "out" | "inout" | "scratch") {
                continue;
            }
            written |= 1 << position;
            if shared_slices & (1 << position) != 0 && args[position].is_tensor() {
                let function = self.name()?.unwrap_or_else(|| "<callback>".into());
                let name: String = parameter["name"].get()?;
                return Err(Error::value(format!(
                    "{function}: {name} is written, so pass `&mut` or a TensorMut"
                )));
            }
        }
        self.written.0.store(written, Ordering::Relaxed);
        Ok(())
    }

    /// The declared parameters, with the keys that `tenon.SignatureDescribe` gives them.
    fn parameters(&self) -> Result<Vec<BTreeMap<String, Value>>> {
        let signature = match self.signature() {
            Ok(Some(signature)) => signature,
            Ok(None) => return Ok(Vec::new()),
            // TVM FFI's own library has no signatures, and so no such global.
            Err(error) if error.kind() == "KeyError" => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };
        let description: BTreeMap<String, Value> =
            builtin::SIGNATURE_DESCRIBE.call((signature,))?;
        description["parameters"].get()
    }
}
