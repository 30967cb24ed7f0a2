//! Finds a NaN or an infinity that a call made.

use super::{Check, Operand};
use crate::dtype::Float;
use crate::error::{Error, Result};
use crate::function::Origin;
use crate::observe::call::Call;
use crate::observe::elements::Elements;
use crate::observe::find::{self, CallTensor};
use crate::signature::Access;
use crate::trace::warn_once;
use crate::value::{Any, Value};

struct NanCheck<'a> {
    call: &'a Call<'a>,
    arguments: Vec<FloatTensor<'a>>,
}

/// A tensor of a float or complex dtype.
struct FloatTensor<'a> {
    call_tensor: &'a CallTensor<'a>,
    elements: Elements<'a>,
    format: Float,
    /// The bytes before the call, if the call may read them and they were not all finite.
    before: Option<Vec<u8>>,
}

pub(super) fn begin<'a>(
    call: &'a Call<'a>,
    tensors: &'a [CallTensor<'a>],
) -> Result<Box<dyn Check + 'a>> {
    let mut arguments = Vec::new();
    for tensor in tensors {
        let Some(mut floats) = FloatTensor::new(call, tensor) else { continue };
        // What an output held is left over from the last run, and excuses nothing.
        if !matches!(tensor.access, Access::Out | Access::Scratch) {
            let Some(before) = call.or_warn(tensor, floats.bytes_unless_finite()) else { continue };
            floats.before = before;
        }
        arguments.push(floats);
    }
    Ok(Box::new(NanCheck { call, arguments }))
}

impl Check for NanCheck<'_> {
    fn finish(self: Box<Self>, result: &mut Any) -> Result<()> {
        for floats in self.arguments.iter().filter(|it| it.call_tensor.access != Access::Scratch) {
            self.check_tensor(floats)?;
        }
        // Allocators are globals and methods, and what they return is whatever was in the memory.
        if matches!(self.call.origin(), Some(Origin::Export | Origin::Module)) {
            self.check_result(result)?;
        }
        Ok(())
    }
}

impl NanCheck<'_> {
    fn check_result(&self, result: &Value) -> Result<()> {
        let not_finite = |value: &Value| value.as_float().filter(|float| !float.is_finite());
        if let Some(float) = not_finite(result)
            && !self.call.args.iter().any(|arg| not_finite(arg).is_some())
        {
            return Err(self.error(format!("returned {float}")));
        }
        for tensor in &find::in_result(result)? {
            let Some(floats) = FloatTensor::new(self.call, tensor) else { continue };
            // A view of an argument has been checked as that argument.
            let memory = floats.elements.memory;
            if !self.arguments.iter().any(|argument| argument.elements.memory.overlaps(memory)) {
                self.check_tensor(&floats)?;
            }
        }
        Ok(())
    }

    fn check_tensor(&self, floats: &FloatTensor<'_>) -> Result<()> {
        let CallTensor { path, tensor, access } = floats.call_tensor;
        let now = self.call.or_warn(floats.call_tensor, floats.bytes_unless_finite());
        let Some(now) = now.flatten() else { return Ok(()) };
        if let Some((index, value)) = floats.first_new_non_finite(&now) {
            return Err(
                self.error(format!("put {value} in {path}, first at index {index:?} ({tensor})"))
            );
        }
        if *access == Access::Any && !tensor.is_read_only() {
            let name = self.call.name();
            let notice = format_args!(
                "{path} of `{name}` held a NaN or an infinity before the call and still does. If \
                 it is an output, the check cannot tell whether the call wrote that again: clear \
                 it first, or declare the function's signature"
            );
            warn_once(format_args!("stale {name}"), notice);
        }
        Ok(())
    }

    fn error(&self, what_it_did: String) -> Error {
        let mut message = format!("`{}` {what_it_did}", self.call.name());
        if let Some(input) = self.arguments.iter().find(|floats| floats.before.is_some()) {
            let path = &input.call_tensor.path;
            message += &format!("; {path} held a NaN or an infinity before the call");
        }
        Error::new("FloatingPointError", message)
    }
}

impl<'a> FloatTensor<'a> {
    /// `None` for another dtype.
    fn new(call: &Call<'_>, call_tensor: &'a CallTensor<'a>) -> Option<Self> {
        let format = Float::of(call_tensor.tensor.view().as_dltensor()?.dtype)?;
        let elements = Operand::new(call, call_tensor)?.elements;
        Some(Self { call_tensor, elements, format, before: None })
    }

    /// The usual answer, `None`, costs no copy on the host.
    fn bytes_unless_finite(&self) -> Result<Option<Vec<u8>>> {
        // SAFETY: the bytes are only scanned, and are dropped before this returns.
        let bytes = unsafe { self.elements.memory.bytes() }?;
        if !self.elements.geometry.runs(0).any(|run| self.format.any_not_finite(&bytes[run])) {
            return Ok(None);
        }
        self.elements.memory.to_vec().map(Some)
    }

    /// The index and value of the first number that is not finite, and was not the same before.
    fn first_new_non_finite(&self, now: &[u8]) -> Option<(Vec<usize>, f64)> {
        if self.before.as_deref() == Some(now) {
            return None;
        }
        let format = self.format;
        let mut cursor = self.elements.geometry.cursor();
        while let Some(element) = cursor.next() {
            // A complex or a vector element is several numbers.
            for start in element.step_by(format.bytes) {
                let number = start..start + format.bytes;
                if format.is_finite(&now[number.clone()]) {
                    continue;
                }
                let value = format.value(&now[number.clone()]);
                let old = self.before.as_ref().map(|before| format.value(&before[number]));
                let is_unchanged =
                    old.is_some_and(|old| old == value || (old.is_nan() && value.is_nan()));
                if !is_unchanged {
                    return Some((cursor.index().to_vec(), value));
                }
            }
        }
        None
    }
}
