//! Compares what a replayed call left with what the saved one did.
#![forbid(unsafe_code)]

use super::decode::is_unsaved;
use crate::abi::{DLDataType, DLDataTypeCode, TVMFFIShapeCell, index};
use crate::container::Items;
use crate::dtype::Float;
use crate::error::{Result, descend};
use crate::observe::describe::Described;
use crate::observe::elements::{Elements, TensorRef};
use crate::observe::find::ValuePath;
use crate::value::Value;
use foldhash::HashSet;
use num_bigint::{BigInt, BigUint};
use std::rc::Rc;

/// A float agrees if `|now - saved| <= atol + rtol * |saved|`, or if both are NaN. A tolerance that
/// is `None` depends on the float's format.
#[derive(Default)]
pub(super) struct Comparison {
    rtol: Option<f64>,
    atol: Option<f64>,
    /// The addresses of each pair of containers that has been compared.
    compared: HashSet<[u64; 2]>,
}

impl Comparison {
    pub(super) fn new(rtol: Option<f64>, atol: Option<f64>) -> Self {
        Self { rtol, atol, ..Self::default() }
    }

    /// Describes the first difference, if there is one.
    pub(super) fn difference(
        &mut self,
        saved: &Value,
        now: &Value,
        path: ValuePath,
    ) -> Result<Option<String>> {
        if is_unsaved(saved) {
            return Ok(None);
        }
        if let Some(saved) = TensorRef::of_value(saved)
            && let Some(now) = TensorRef::of_value(now)
        {
            let saved = saved.elements()?;
            let now = now.elements()?;
            if saved.layout.raw.dtype == now.layout.raw.dtype
                && saved.layout.shape == now.layout.shape
            {
                return self.tensor_difference(&saved, &now, &path);
            }
        } else if saved.type_index() == now.type_index()
            && let Some(saved_items) = Items::of(saved)?
            && let Some(items) = Items::of(now)?
            && saved_items.as_container().len() == items.as_container().len()
        {
            self.compared.try_reserve(1)?;
            if !self.compared.insert([saved.payload(), now.payload()]) {
                return Ok(None);
            }
            return descend(|| self.item_difference(&saved_items, &items, Rc::new(path)));
        } else if self.leaves_agree(saved, now) {
            return Ok(None);
        }
        Ok(Some(format!("{path} is {}, and was {}", Described(now), Described(saved))))
    }

    fn leaves_agree(&self, saved: &Value, now: &Value) -> bool {
        if let Some((saved, now)) = saved.as_float().zip(now.as_float()) {
            // Most are a C `float` that has been widened.
            return self.floats_agree(saved, now, f32::EPSILON.into());
        }
        if let Some(kind) = saved.text_kind() {
            return saved.as_text(kind) == now.as_text(kind);
        }
        let extents = |value| Value::downcast::<TVMFFIShapeCell>(value).map(|it| it.extents());
        match saved.type_index() {
            // The call may have been moved to another device.
            index::DEVICE => now.as_device().is_some(),
            index::SHAPE => extents(saved) == extents(now),
            index::BIG_INT => saved.as_int_words() == now.as_int_words(),
            index::BOOL => {
                now.type_index() == index::BOOL && (now.payload() == 0) == (saved.payload() == 0)
            }
            _ => now.normalized().is_some_and(|now| saved.is_identical(&now)),
        }
    }

    /// The default allows two units in the format's last place, or what a long sum may lose.
    fn floats_agree(&self, saved: f64, now: f64, epsilon: f64) -> bool {
        if !saved.is_finite() {
            return saved == now || (saved.is_nan() && now.is_nan());
        }
        let is_double = epsilon < 1e-10;
        let summing_error = if is_double { 1e-9 } else { 1e-5 };
        let rtol = self.rtol.unwrap_or((2.0 * epsilon).clamp(summing_error, 0.25));
        let atol = self.atol.unwrap_or(summing_error);
        saved == now || (now - saved).abs() <= atol + rtol * saved.abs()
    }

    /// The two containers are of one type and length.
    fn item_difference(
        &mut self,
        saved: &Items<'_>,
        now: &Items<'_>,
        path: Rc<ValuePath>,
    ) -> Result<Option<String>> {
        for (at, ((key, saved_item), (_, at_same_position))) in
            saved.iter().zip(now.iter()).enumerate()
        {
            let item = match (key, now) {
                // Any other key is equal only to itself, so its item is matched by position.
                (Some(key), Items::Table(table))
                    if key.as_object().is_none() || key.text_kind().is_some() =>
                {
                    table.find_value(key)?
                }
                _ => Some(at_same_position),
            };
            let path = path.item(key, at);
            let Some(item) = item else { return Ok(Some(format!("{path} is missing"))) };
            if let Some(difference) = self.difference(saved_item, item, path)? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    /// The two tensors are of one dtype and shape.
    fn tensor_difference(
        &self,
        saved: &Elements<'_>,
        now: &Elements<'_>,
        path: &ValuePath,
    ) -> Result<Option<String>> {
        let saved_bytes = saved.memory.to_vec()?;
        let bytes = now.memory.to_vec()?;
        if saved.geometry == now.geometry && saved_bytes == bytes {
            return Ok(None);
        }
        let dtype = saved.layout.raw.dtype;
        let format = Float::of(dtype);

        let mut first = None;
        let mut count = 0u64;
        let mut largest = 0f64;
        let mut cursor = now.geometry.cursor_beside(&saved.geometry);
        for saved_element in saved.geometry.cursor_beside(&now.geometry) {
            let element = cursor.next().expect("the two have one shape");
            let numbers =
                self.differing_numbers(format, &saved_bytes[saved_element], &bytes[element]);
            let Some((was, is)) = numbers else { continue };
            count += 1;
            if let Some(format) = format {
                largest = largest.max((format.value(was) - format.value(is)).abs());
            }
            if first.is_none() {
                let is = show_number(dtype, is);
                let was = show_number(dtype, was);
                first =
                    Some(format!("{path} is {is} at index {:?}, and was {was}", cursor.index()));
            }
        }

        let Some(first) = first else { return Ok(None) };
        let elements = if count == 1 { "element differs" } else { "elements differ" };
        let by = if largest > 0.0 { format!(", by up to {largest:.3e}") } else { String::new() };
        Ok(Some(format!("{first}; {count} {elements}{by}")))
    }

    /// The bytes of the first numbers that disagree in two elements. A complex or a vector element
    /// is several numbers.
    fn differing_numbers<'a>(
        &self,
        format: Option<Float>,
        saved: &'a [u8],
        now: &'a [u8],
    ) -> Option<(&'a [u8], &'a [u8])> {
        if saved == now {
            return None;
        }
        let Some(format) = format else { return Some((saved, now)) };
        let mut pairs = saved.chunks(format.bytes).zip(now.chunks(format.bytes));
        pairs.find(|(saved, now)| {
            !self.floats_agree(format.value(saved), format.value(now), format.epsilon())
        })
    }
}

fn show_number(dtype: DLDataType, bytes: &[u8]) -> String {
    if let Some(format) = Float::of(dtype) {
        let value = format.value(bytes);
        return if format.bytes <= 4 {
            format!("{:?}", value as f32)
        } else {
            format!("{value:?}")
        };
    }
    if usize::from(dtype.bits) != 8 * bytes.len() || bytes.len() > 8 {
        return format!("the bytes {:02x?}", &bytes[..bytes.len().min(16)]);
    }
    if dtype.code == DLDataTypeCode::kDLInt as u8 {
        BigInt::from_signed_bytes_le(bytes).to_string()
    } else {
        BigUint::from_bytes_le(bytes).to_string()
    }
}
