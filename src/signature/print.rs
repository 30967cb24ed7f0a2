//! Writes a signature, or a part of one, in its usual spelling.
#![forbid(unsafe_code)]

use super::{Access, Axis, Formula, Literal, Parameter, Signature, Strides, TensorType, Type};
use crate::abi::DLDataType;
use crate::dtype;
use crate::error::Lossy;
use std::fmt;

pub(super) fn dtype_name(dtype: DLDataType) -> String {
    let name = dtype::name(dtype).ok();
    match name.as_ref().and_then(|name| name.as_str()) {
        Some(name) => Lossy(name).to_string(),
        None => format!("code {} with {} bits", dtype.code, dtype.bits),
    }
}

pub(super) fn dtype_names(dtypes: &[DLDataType]) -> Vec<String> {
    dtypes.iter().map(|&dtype| dtype_name(dtype)).collect()
}

pub(super) fn letter(variable: u8) -> char {
    char::from(b'A' + variable)
}

impl Access {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Out => "out",
            Self::InOut => "inout",
            Self::Scratch => "scratch",
            Self::Any => "any",
        }
    }
}

impl Type {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Int { .. } => "int",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Str => "str",
            Self::Any => "any",
            Self::Tensor(_) => "tensor",
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => out.write_str("None"),
            Self::Int(int) => write!(out, "{int}"),
            Self::Float(float) => write!(out, "{float:?}"),
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Str(text) => {
                let quote = if text.as_bytes().contains(&b'"') { '\'' } else { '"' };
                write!(out, "{quote}{}{quote}", text.to_string_lossy())
            }
        }
    }
}

impl Signature {
    pub(super) fn device_names(&self) -> Vec<&'static str> {
        self.devices.iter().filter_map(|kind| kind.name()).collect()
    }

    pub(super) fn size_name(&self, size: u8) -> &str {
        &self.size_names[usize::from(size)]
    }

    pub(super) fn axis_text(&self, axis: Axis) -> String {
        let (name, formula) = match axis {
            Axis::Any => return "_".into(),
            Axis::Fixed(extent) => return extent.to_string(),
            Axis::Named(size, formula) => (self.size_name(size), formula),
        };
        match formula {
            Formula::Same => name.into(),
            Formula::Times(factor) => format!("{factor}*{name}"),
            Formula::Over(divisor) => format!("{name}/{divisor}"),
            Formula::Plus(addend) => format!("{name}{addend:+}"),
        }
    }

    pub(super) fn shape_text(&self, tensor: &TensorType) -> String {
        let leading = tensor.has_leading_axes.then(|| "...".to_owned());
        let others = tensor.axes.iter().map(|&axis| self.axis_text(axis));
        let axes: Vec<_> = leading.into_iter().chain(others).collect();
        format!("[{}]", axes.join(", "))
    }

    /// What follows the colon of the parameter at `position`, without its default.
    pub(super) fn type_text(&self, position: usize) -> String {
        let kind = &self.parameters[position].kind;
        let Type::Tensor(tensor) = kind else { return kind.name().into() };
        let shares_variable = |earlier: &Parameter| match &earlier.kind {
            Type::Tensor(other) => other.dtype_variable == tensor.dtype_variable,
            _ => false,
        };
        let is_repeated = self.parameters[..position].iter().any(shares_variable);
        let dtypes = dtype_names(&tensor.dtypes).join("|");
        let mut text = match tensor.dtype_variable.map(letter) {
            None => dtypes,
            Some(letter) if is_repeated || dtypes.is_empty() => letter.into(),
            Some(letter) => format!("{letter}={dtypes}"),
        };
        text += &self.shape_text(tensor);
        text += match tensor.strides {
            Strides::Contiguous => "",
            Strides::Rows => " rows",
            Strides::Any => " strided",
        };
        if let Some(bytes) = tensor.alignment {
            text += &format!(" align({bytes})");
        }
        if tensor.is_on_host {
            text += " host";
        }
        text
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        if !self.devices.is_empty() {
            write!(out, "{}:", self.device_names().join("|"))?;
            separator = " ";
        }
        for (position, parameter) in self.parameters.iter().enumerate() {
            out.write_str(separator)?;
            separator = ", ";
            if parameter.access.needs_writable() {
                write!(out, "{} ", parameter.access.name())?;
            }
            write!(out, "{}: {}", parameter.name, self.type_text(position))?;
            if let Some(default) = &parameter.default {
                write!(out, " = {default}")?;
            }
        }
        Ok(())
    }
}
