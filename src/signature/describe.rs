//! A parsed signature as plain containers, so that no binding needs a parser of its own.
#![forbid(unsafe_code)]

use super::print::{dtype_names, letter};
use super::{Axis, Formula, Literal, Signature, Strides, TensorType, Type};
use crate::container::{Array, Map};
use crate::error::Result;
use crate::value::Any;

type Fields = Vec<(&'static str, Any)>;

fn strings(texts: &[impl AsRef<[u8]>]) -> Result<Any> {
    Ok(Array::collect(texts.iter().map(Any::str))?.into())
}

impl Literal {
    fn to_any(&self) -> Result<Any> {
        match self {
            Self::None => Ok(Any::NONE),
            Self::Int(int) => Ok((*int).into()),
            Self::Float(float) => Ok((*float).into()),
            Self::Bool(flag) => Ok((*flag).into()),
            Self::Str(text) => Any::str(text.as_bytes()),
        }
    }
}

impl Signature {
    /// docs/reference/signatures.md lists the keys.
    pub(crate) fn describe(&self) -> Result<Map> {
        let positions = 0..self.parameters.len();
        let parameters = Array::collect(positions.map(|at| self.describe_parameter(at)))?;
        Map::of_members(vec![
            ("devices", strings(&self.device_names())?),
            ("parameters", parameters.into()),
        ])
    }

    fn describe_parameter(&self, position: usize) -> Result<Any> {
        let parameter = &self.parameters[position];
        let mut fields = vec![
            ("name", Any::str(&parameter.name)?),
            ("access", Any::str(parameter.access.name())?),
            ("kind", Any::str(parameter.kind.name())?),
            ("type", Any::str(self.type_text(position))?),
        ];
        if let Some(default) = &parameter.default {
            fields.push(("default", default.to_any()?));
        }
        if let Type::Tensor(tensor) = &parameter.kind {
            fields.extend(self.describe_tensor(tensor)?);
        }
        Ok(Map::of_members(fields)?.into())
    }

    fn describe_tensor(&self, tensor: &TensorType) -> Result<Fields> {
        let variable = tensor.dtype_variable.map(|variable| letter(variable).to_string());
        let axes = Array::collect(tensor.axes.iter().map(|&axis| self.describe_axis(axis)))?;
        let layout = match tensor.strides {
            Strides::Contiguous => "contiguous",
            Strides::Rows => "rows",
            Strides::Any => "strided",
        };
        Ok(vec![
            ("dtype_variable", variable.map_or(Ok(Any::NONE), Any::str)?),
            ("dtypes", strings(&dtype_names(&tensor.dtypes))?),
            ("leading_axes", tensor.has_leading_axes.into()),
            ("axes", axes.into()),
            ("layout", Any::str(layout)?),
            ("alignment", tensor.alignment.map_or(Any::NONE, |bytes| i64::from(bytes).into())),
            ("host", tensor.is_on_host.into()),
        ])
    }

    /// None, a number, or `[name, times, over, plus]`.
    fn describe_axis(&self, axis: Axis) -> Result<Any> {
        let (size, formula) = match axis {
            Axis::Any => return Ok(Any::NONE),
            Axis::Fixed(extent) => return Ok(extent.into()),
            Axis::Named(size, formula) => (size, formula),
        };
        let (times, over, plus) = match formula {
            Formula::Same => (1, 1, 0),
            Formula::Times(factor) => (factor, 1, 0),
            Formula::Over(divisor) => (1, divisor, 0),
            Formula::Plus(addend) => (1, 1, addend),
        };
        let name = Any::str(self.size_name(size))?;
        Ok(Array::of([name, times.into(), over.into(), plus.into()])?.into())
    }
}
