//! Compares what a replayed call left with what the saved one did.
#![forbid(unsafe_code)]

use crate::abi::{DLDataType, DLDataTypeCode, TVMFFIShapeCell, index};
use crate::container::Items;
use crate::error::{Result, descend};
use crate::object::invalid_object;
use crate::observe::describe::Described;
use crate::observe::elements::{Elements, TensorRef};
use crate::observe::find::ValuePath;
use crate::observe::float::Float;
use crate::value::{AnyView, Value};
use foldhash::HashSet;
use std::ops::ControlFlow;
use std::rc::Rc;

/// A float agrees if `|now - saved| <= atol + rtol * |saved|`, or if both are NaN.
#[derive(Default)]
pub(super) struct Comparison {
    pub(super) rtol: Option<f64>,
    pub(super) atol: Option<f64>,
    seen: HashSet<[u64; 2]>,
}

impl Comparison {
    pub(super) fn new(rtol: Option<f64>, atol: Option<f64>) -> Self {
        Self { rtol, atol, ..Self::default() }
    }

    /// By default, a few units in the last place of the format, and what a long sum may lose.
    fn agrees(&self, saved: f64, now: f64, epsilon: f64) -> bool {
        let default = if epsilon < 1e-10 { 1e-9 } else { 1e-5 };
        let rtol = self.rtol.unwrap_or(f64::max(default, f64::min(2.0 * epsilon, 0.25)));
        let allowed = self.atol.unwrap_or(default) + rtol * saved.abs();
        saved == now
            || saved.is_nan() && now.is_nan()
            || saved.is_finite() && (now - saved).abs() <= allowed
    }

    /// Describes the first difference.
    pub(super) fn difference(
        &mut self,
        saved: &Value,
        now: &Value,
        place: ValuePath,
    ) -> Result<Option<String>> {
        let shape = |value| Value::downcast::<TVMFFIShapeCell>(value).map(|it| it.extents());
        let agrees = if saved.is_identical(&AnyView::from(invalid_object())) {
            true
        } else if let (Some(ours), Some(theirs)) =
            (TensorRef::of_value(saved), TensorRef::of_value(now))
        {
            let ours = ours.elements()?;
            let theirs = theirs.elements()?;
            if ours.layout.raw.dtype == theirs.layout.raw.dtype
                && ours.layout.shape == theirs.layout.shape
            {
                return self.tensors(&ours, &theirs, &place);
            }
            false
        } else if let (Some(ours), Some(theirs)) = (Items::of(saved)?, Items::of(now)?) {
            if saved.type_index() == now.type_index()
                && ours.as_container().len() == theirs.as_container().len()
            {
                self.seen.try_reserve(1)?;
                let is_new = self.seen.insert([saved.payload(), now.payload()]);
                return if is_new {
                    descend(|| self.items(&ours, &theirs, Rc::new(place)))
                } else {
                    Ok(None)
                };
            }
            false
        } else if let Some((saved, now)) = saved.as_float().zip(now.as_float()) {
            // Most are a `float` that has been widened.
            self.agrees(saved, now, f32::EPSILON.into())
        } else if let Some(kind) = saved.text_kind() {
            saved.as_text(kind) == now.as_text(kind)
        } else {
            match saved.type_index() {
                // The call may have been moved to another.
                index::DEVICE => now.as_device().is_some(),
                index::SHAPE => shape(saved) == shape(now),
                index::BIG_INT => saved.as_int_words() == now.as_int_words(),
                index::BOOL => {
                    now.type_index() == index::BOOL
                        && (now.payload() == 0) == (saved.payload() == 0)
                }
                _ => now.normalized().is_some_and(|now| saved.is_identical(&now)),
            }
        };
        Ok((!agrees)
            .then(|| format!("{place} is {}, and was {}", Described(now), Described(saved))))
    }

    fn items(
        &mut self,
        saved: &Items<'_>,
        now: &Items<'_>,
        place: Rc<ValuePath>,
    ) -> Result<Option<String>> {
        for (at, ((key, ours), (_, theirs))) in saved.iter().zip(now.iter()).enumerate() {
            let theirs = match (key, now) {
                // A key that is an object is not the very same one, and is matched by position.
                (Some(key), Items::Table(map))
                    if key.as_object().is_none() || key.text_kind().is_some() =>
                {
                    map.find_value(key)?
                }
                _ => Some(theirs),
            };
            let place = place.item(key, at);
            let Some(theirs) = theirs else { return Ok(Some(format!("{place} is missing"))) };
            if let Some(difference) = self.difference(ours, theirs, place)? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    fn tensors(
        &self,
        saved: &Elements<'_>,
        now: &Elements<'_>,
        place: &ValuePath,
    ) -> Result<Option<String>> {
        let ours = saved.memory.to_vec()?;
        let theirs = now.memory.to_vec()?;
        if saved.geometry == now.geometry && ours == theirs {
            return Ok(None);
        }
        let dtype = saved.layout.raw.dtype;
        let float = Float::of(dtype);
        let element = saved.geometry.element;
        let mut first = None;
        let mut count = 0u64;
        let mut largest = 0f64;
        saved.geometry.walk(&now.geometry, |index, [at_saved, at_now]| {
            let width = float.map_or(element, |float| float.bytes);
            let pairs = ours[at_saved..][..element]
                .chunks(width)
                .zip(theirs[at_now..][..element].chunks(width));
            let differs = |(ours, theirs): &(&[u8], &[u8])| {
                let is_close =
                    |it: Float| self.agrees(it.value(ours), it.value(theirs), it.epsilon());
                ours != theirs && !float.is_some_and(is_close)
            };
            if let Some((ours, theirs)) = pairs.into_iter().find(differs) {
                count += 1;
                largest =
                    largest.max(float.map_or(0.0, |it| (it.value(ours) - it.value(theirs)).abs()));
                first.get_or_insert_with(|| {
                    (index.to_vec(), [theirs, ours].map(|it| number(dtype, it)))
                });
            }
            ControlFlow::<()>::Continue(())
        });
        Ok(first.map(|(index, [is, was])| {
            let by =
                if largest > 0.0 { format!(", by up to {largest:.3e}") } else { String::new() };
            let elements = if count == 1 { "element differs" } else { "elements differ" };
            format!("{place} is {is} at index {index:?}, and was {was}; {count} {elements}{by}")
        }))
    }
}

fn number(dtype: DLDataType, bytes: &[u8]) -> String {
    let unsigned = || bytes.iter().rev().fold(0u64, |int, &byte| int << 8 | u64::from(byte));
    let spare_bits = 64usize.saturating_sub(8 * bytes.len());
    match Float::of(dtype) {
        Some(float) if float.bytes <= 4 => format!("{:?}", float.value(bytes) as f32),
        Some(float) => format!("{:?}", float.value(bytes)),
        None if usize::from(dtype.bits) != 8 * bytes.len() || bytes.len() > 8 => {
            format!("the bytes {:02x?}", &bytes[..bytes.len().min(16)])
        }
        None if dtype.code == DLDataTypeCode::kDLInt as u8 => {
            ((unsigned() << spare_bits) as i64 >> spare_bits).to_string()
        }
        None => unsigned().to_string(),
    }
}
