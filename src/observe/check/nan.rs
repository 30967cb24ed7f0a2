//! Finds a NaN or an infinity that a call made.

use crate::error::{Error, Result};
use crate::function::Origin;
use crate::observe::call::{Call, Callee};
use crate::observe::elements::Elements;
use crate::observe::find::{self, Found};
use crate::observe::float::Float;
use crate::signature::Access;
use crate::trace::warn_once;
use crate::value::Value;
use std::ops::ControlFlow::{Break, Continue};

pub(super) struct Before<'a> {
    call: &'a Call<'a>,
    tensors: Vec<Floats<'a>>,
}

/// A tensor of a float or complex dtype.
struct Floats<'a> {
    found: &'a Found<'a>,
    elements: Elements<'a>,
    float: Float,
    /// Its bytes before the call, if the call may read them and they were not all finite.
    before: Option<Vec<u8>>,
}

impl<'a> Before<'a> {
    pub(super) fn new(call: &'a Call<'a>, found: &'a [Found<'a>]) -> Self {
        let mut tensors = Vec::new();
        for found in found {
            let Some(mut floats) = Floats::of(call, found) else { continue };
            // What an output held is the last run's, and excuses nothing.
            if !matches!(found.access, Access::Out | Access::Scratch) {
                let Some(before) = call.or_warn(found, floats.bytes_unless_finite()) else {
                    continue;
                };
                floats.before = before;
            }
            tensors.push(floats);
        }
        Self { call, tensors }
    }

    pub(super) fn check(&self, result: &Value) -> Result<()> {
        for tensor in self.tensors.iter().filter(|it| it.found.access != Access::Scratch) {
            self.check_tensor(tensor)?;
        }
        // Allocators are globals, and what they return is whatever was in the memory.
        match self.call.callee {
            Callee::Function { origin: Origin::Export | Origin::Module, .. } => {
                self.check_result(result)
            }
            _ => Ok(()),
        }
    }

    fn check_result(&self, result: &Value) -> Result<()> {
        let not_finite = |value: &Value| value.as_float().filter(|float| !float.is_finite());
        if let Some(float) = not_finite(result)
            && !self.call.args.iter().any(|arg| not_finite(arg).is_some())
        {
            return Err(self.error(format!("returned {float}")));
        }
        for found in &find::in_result(result)? {
            let Some(floats) = Floats::of(self.call, found) else { continue };
            // A view of an argument has been checked as that argument.
            if !self.tensors.iter().any(|it| it.elements.memory.overlaps(floats.elements.memory)) {
                self.check_tensor(&floats)?;
            }
        }
        Ok(())
    }

    fn check_tensor(&self, tensor: &Floats<'_>) -> Result<()> {
        let Found { place, access, .. } = tensor.found;
        let now = self.call.or_warn(tensor.found, tensor.bytes_unless_finite());
        let Some(Some(now)) = now else { return Ok(()) };
        if let Some((index, value)) = tensor.first_new(&now) {
            let described = &tensor.found.tensor;
            let operation =
                format!("put {value} in {place}, first at index {index:?} ({described})");
            return Err(self.error(operation));
        }
        if *access == Access::Any && !tensor.found.tensor.is_read_only() {
            let name = self.call.name();
            let notice = format_args!(
                "{place} of `{name}` held a NaN or an infinity before the call and still does. If \
                 it is an output, the check cannot tell whether the call wrote that again: clear \
                 it first, or declare the function's signature"
            );
            warn_once(format_args!("stale {name}"), notice);
        }
        Ok(())
    }

    fn error(&self, operation: String) -> Error {
        let mut message = format!("`{}` {operation}", self.call.name());
        if let Some(input) = self.tensors.iter().find(|tensor| tensor.before.is_some()) {
            let place = &input.found.place;
            message += &format!("; {place} held a NaN or an infinity before the call");
        }
        Error::new("FloatingPointError", message)
    }
}

impl<'a> Floats<'a> {
    fn of(call: &Call<'_>, found: &'a Found<'a>) -> Option<Self> {
        let float = Float::of(found.tensor.view().as_dltensor()?.dtype)?;
        let elements = call.or_warn(found, found.tensor.elements())?;
        Some(Self { found, elements, float, before: None })
    }

    /// The usual answer, `None`, costs no copy on the host.
    fn bytes_unless_finite(&self) -> Result<Option<Vec<u8>>> {
        // SAFETY: the bytes are only scanned, and are dropped before this returns.
        let bytes = unsafe { self.elements.memory.bytes() }?;
        if !self.elements.geometry.any_run(|run| self.float.any_not_finite(&bytes[run])) {
            return Ok(None);
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len())?;
        copy.extend_from_slice(&bytes);
        Ok(Some(copy))
    }

    /// The index and value of the first number that is not finite, and was not so before.
    fn first_new(&self, now: &[u8]) -> Option<(Vec<usize>, f64)> {
        if self.before.as_deref() == Some(now) {
            return None;
        }
        let float = self.float;
        let geometry = &self.elements.geometry;
        geometry.walk(geometry, |index, [start, _]| {
            for at in (start..start + geometry.element).step_by(float.bytes) {
                let number = at..at + float.bytes;
                if float.is_finite(&now[number.clone()]) {
                    continue;
                }
                let value = float.value(&now[number.clone()]);
                let old = self.before.as_ref().map(|before| float.value(&before[number]));
                if !old.is_some_and(|old| old == value || old.is_nan() && value.is_nan()) {
                    return Break((index.to_vec(), value));
                }
            }
            Continue(())
        })
    }
}
