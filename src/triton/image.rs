//! Reads a kernel's parameters from its image and metadata, for a kernel that comes with no IR.
#![forbid(unsafe_code)]

use super::declaration::{Assumptions, Declaration, Element};
use super::metadata::{Descriptor, Metadata};
use crate::device::kernel::Parameter;
use crate::device_code::{ParameterInfo, ParameterKind};
use crate::error::{Error, Result};

const TENSOR_MAP_BYTES: usize = 128;

/// All but the hidden parameters, of those that the image lists. An image has no names, so each
/// argument is named by its position.
pub(super) fn parameters(
    metadata: &Metadata,
    listed: &[ParameterInfo],
) -> Result<Vec<Declaration>> {
    let Some(count) = listed.len().checked_sub(metadata.hidden_pointers()) else {
        return Err(Error::value("its image lacks Triton's hidden parameters"));
    };
    let marks_pointers = listed.iter().any(|parameter| parameter.kind == ParameterKind::Pointer);
    let mut descriptors = metadata.tensordesc_meta.iter().flatten();
    let mut declarations = Vec::new();
    let mut position = 0;
    while declarations.len() < count {
        let next = listed[declarations.len()];
        let name = format!("#{position}");
        position += 1;
        if next.size == TENSOR_MAP_BYTES
            && let Some(descriptor) = descriptors.next()
        {
            declarations.extend(descriptor_parameters(&name, descriptor)?);
        } else {
            declarations.push(unchecked(name, scalar(next, marks_pointers)?));
        }
    }
    if declarations.len() > count {
        return Err(Error::value("its metadata has a descriptor that does not fit its image"));
    }
    Ok(declarations)
}

/// Unless the image `marks_pointers` as such, an integer of 8 bytes may be an address.
fn scalar(listed: ParameterInfo, marks_pointers: bool) -> Result<Parameter> {
    let size = listed.size;
    match (listed.kind, size) {
        (ParameterKind::Pointer, _) => Ok(Parameter::Pointer),
        (ParameterKind::Float, 4 | 8) => Ok(Parameter::Float(size)),
        (ParameterKind::Integer, 8) if marks_pointers => Ok(Parameter::Int(size)),
        (ParameterKind::Integer, 1 | 2 | 4) => Ok(Parameter::Int(size)),
        (_, 1 | 2 | 4 | 8) => Ok(Parameter::Number(size)),
        _ => Err(Error::value(format!("it has a parameter of {size} bytes"))),
    }
}

/// A descriptor is a tensor map, followed by its tensor's shape and strides.
fn descriptor_parameters(name: &str, descriptor: &Descriptor) -> Result<Vec<Declaration>> {
    let mut map = unchecked(name.to_owned(), descriptor.tensor_map()?);
    map.assumptions.element = Some(Element::Bits(8 * u32::from(descriptor.elem_size)));
    let mut declarations = vec![map];
    for axis in 0..descriptor.rank() {
        declarations.push(unchecked(format!("{name}.shape.{axis}"), Parameter::Int(4)));
    }
    for axis in 0..descriptor.rank() {
        declarations.push(unchecked(format!("{name}.stride.{axis}"), Parameter::Int(8)));
    }
    Ok(declarations)
}

/// A parameter of which the compiler's assumptions are unknown.
fn unchecked(name: String, parameter: Parameter) -> Declaration {
    Declaration { name, parameter, assumptions: Assumptions::default() }
}
