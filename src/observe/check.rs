//! Looks at a call's tensors before and after it, for a new NaN or a write to read-only memory.
#![forbid(unsafe_code)]

use super::call::Call;
use super::describe::Described;
use super::elements::{Elements, view_of};
use super::find::{self, Found, Place};
use super::float::Float;
use crate::error::{Error, Result, try_collect};
use crate::function::Origin;
use crate::tensor::TensorObj;
use crate::trace::Shown;
use crate::value::Value;
use std::borrow::Cow;
use std::ops::ControlFlow::{Break, Continue};

#[derive(Clone, Copy, Default)]
pub(super) struct Checks {
    nan: bool,
    readonly: bool,
    pub(super) sync: bool,
}

impl Checks {
    pub(super) fn new<'a>(names: impl Iterator<Item = &'a [u8]>) -> Result<Self, String> {
        let mut checks = Self::default();
        for name in names {
            *match &name.to_ascii_lowercase()[..] {
                b"nan" => &mut checks.nan,
                b"readonly" => &mut checks.readonly,
                b"sync" => &mut checks.sync,
                _ => return Err(format!("`{:.64}` is not nan, readonly or sync", Shown(name))),
            } = true;
        }
        Ok(checks)
    }

    pub(super) fn any(self) -> bool {
        self.nan || self.readonly || self.sync
    }
}

/// What the checks know from before a call.
pub(super) struct Before<'a> {
    checks: Checks,
    call: &'a Call<'a>,
    tensors: Vec<Watched<'a>>,
}

struct Watched<'a> {
    found: &'a Found,
    elements: Elements<'a>,
    /// Set if it is checked for NaNs.
    float: Option<Float>,
    is_read_only: bool,
    was_finite: bool,
    /// Kept only if it is read-only, or was not finite.
    bytes: Option<Vec<u8>>,
}

impl<'a> Before<'a> {
    pub(super) fn new(checks: Checks, call: &'a Call<'a>, tensors: &'a [Found]) -> Result<Self> {
        let watch = |found| call.or_say(found, Watched::new(checks, found)).flatten();
        Ok(Self { checks, call, tensors: try_collect(tensors.iter().filter_map(watch).map(Ok))? })
    }

    /// Fails if the call, which gave `result`, did what a check forbids.
    pub(super) fn judge(&self, result: &Value) -> Result<()> {
        for tensor in &self.tensors {
            let Some(bytes) = self.call.or_say(tensor.found, tensor.elements.memory.read()) else {
                continue;
            };
            if let Some(index) = tensor.first_write(&bytes) {
                let (name, place) = (self.call.name(), &tensor.found.place);
                return Err(Error::runtime(format!(
                    "`{name}` wrote to {place}, which is read-only, first at index {index:?} ({})",
                    Described(&tensor.found.tensor)
                )));
            }
            self.refuse_new_nan(
                tensor.found,
                &tensor.elements,
                &bytes,
                tensor.float,
                &tensor.bytes,
            )?;
        }
        if self.checks.nan { self.judge_result(result) } else { Ok(()) }
    }

    fn judge_result(&self, result: &Value) -> Result<()> {
        // Allocators are globals, and what they return is whatever was in the memory.
        if !matches!(self.call.function.origin, Origin::Export | Origin::Module) {
            return Ok(());
        }
        let not_finite = |value: &Value| value.as_float().filter(|float| !float.is_finite());
        if let Some(float) = not_finite(result)
            && !self.call.args.iter().any(|arg| not_finite(arg).is_some())
        {
            return Err(self.nan_error(format!("returned {float}")));
        }
        for found in &find::tensors(&[view_of(result)], |_| Place::Result)? {
            let Some(float) =
                view_of(&found.tensor).as_dltensor().and_then(|raw| Float::of(raw.dtype))
            else {
                continue;
            };
            let Some(elements) = self.call.or_say(found, Elements::of(&found.tensor)) else {
                continue;
            };
            // A view of an argument has been judged as that argument.
            let is_in = |tensor: &Watched| tensor.elements.memory.union(elements.memory).is_some();
            if !self.tensors.iter().any(is_in)
                && let Some(bytes) = self.call.or_say(found, elements.memory.read())
            {
                self.refuse_new_nan(found, &elements, &bytes, Some(float), &None)?;
            }
        }
        Ok(())
    }

    fn refuse_new_nan(
        &self,
        found: &Found,
        Elements { geometry, .. }: &Elements<'_>,
        bytes: &[u8],
        float: Option<Float>,
        before: &Option<Vec<u8>>,
    ) -> Result<()> {
        let Some(float) = float else { return Ok(()) };
        let is_unchanged = || before.as_deref() == Some(bytes);
        if !geometry.any_run(|run| float.any_not_finite(&bytes[run])) || is_unchanged() {
            return Ok(());
        }
        let first = geometry.walk(geometry, |index, [start, _]| {
            for at in (start..start + geometry.element).step_by(float.bytes) {
                let value = |bytes: &[u8]| float.value(&bytes[at..at + float.bytes]);
                let is_as_now =
                    |old: f64| old == value(bytes) || old.is_nan() && value(bytes).is_nan();
                let was_there = || before.as_deref().map(value).is_some_and(is_as_now);
                if !float.is_finite(&bytes[at..at + float.bytes]) && !was_there() {
                    return Break((index.to_vec(), value(bytes)));
                }
            }
            Continue(())
        });
        let Some((index, value)) = first else { return Ok(()) };
        let (place, tensor) = (&found.place, Described(&found.tensor));
        Err(self.nan_error(format!("put {value} in {place}, first at index {index:?} ({tensor})")))
    }

    fn nan_error(&self, deed: String) -> Error {
        let mut message = format!("`{}` {deed}", self.call.name());
        if let Some(input) = self.tensors.iter().find(|tensor| !tensor.was_finite) {
            message +=
                &format!("; {} held a NaN or an infinity before the call", input.found.place);
        }
        Error::new("FloatingPointError", message)
    }
}

impl<'a> Watched<'a> {
    /// `None` if no check concerns it.
    fn new(checks: Checks, found: &'a Found) -> Result<Option<Self>> {
        let tensor = &found.tensor;
        let float = view_of(tensor)
            .as_dltensor()
            .filter(|_| checks.nan)
            .and_then(|raw| Float::of(raw.dtype));
        let is_read_only =
            checks.readonly && tensor.downcast().is_some_and(TensorObj::is_read_only);
        if float.is_none() && !is_read_only {
            return Ok(None);
        }
        let elements = Elements::of(tensor)?;
        let bytes = elements.memory.read()?;
        let was_finite = !float.is_some_and(|float| {
            elements.geometry.any_run(|run| float.any_not_finite(&bytes[run]))
        });
        let bytes = match bytes {
            _ if was_finite && !is_read_only => None,
            Cow::Owned(copy) => Some(copy),
            Cow::Borrowed(bytes) => {
                let mut copy = Vec::new();
                copy.try_reserve_exact(bytes.len())?;
                copy.extend_from_slice(bytes);
                Some(copy)
            }
        };
        Ok(Some(Self { found, elements, float, is_read_only, was_finite, bytes }))
    }

    /// The first index at which a read-only tensor has changed.
    fn first_write(&self, now: &[u8]) -> Option<Vec<usize>> {
        let before = self.bytes.as_ref().filter(|_| self.is_read_only)?;
        let geometry = &self.elements.geometry;
        geometry.any_run(|run| before[run.clone()] != now[run]).then_some(())?;
        geometry.walk(geometry, |index, [start, _]| {
            let element = start..start + geometry.element;
            if before[element.clone()] == now[element] { Continue(()) } else { Break(index.into()) }
        })
    }
}
