//! Reads a kernel's parameters from Triton's IR, the only file that has their full types.
#![forbid(unsafe_code)]

use super::declaration::{Assumptions, Declaration, Element};
use super::metadata::Metadata;
use crate::device::kernel::Parameter;
use crate::error::{Error, Result};

/// Reads `tt.func public @name(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32)`.
/// `sizes` are those of the image's parameters, which end in up to two scratch pointers.
pub(super) fn parameters(
    ir: &str,
    metadata: &Metadata,
    sizes: &[usize],
) -> Result<Vec<Declaration>> {
    let start = format!("tt.func public @{}(", metadata.name);
    let Some((_, rest)) = ir.split_once(&start) else {
        return Err(Error::value("its IR is of another kernel"));
    };
    let list = rest.lines().next().unwrap_or_default();
    let listed: Vec<_> = list.split('%').filter_map(|item| item.split_once(": ")).collect();
    if !(listed.len()..=listed.len() + 2).contains(&sizes.len()) {
        return Err(Error::value(format!(
            "its IR has {} parameters, and its image {}",
            listed.len(),
            sizes.len()
        )));
    }
    let mut descriptors = metadata.tensordesc_meta.iter().flatten();
    let mut declarations = Vec::new();
    for ((name, text), &size) in listed.into_iter().zip(sizes) {
        let kind = text.split([' ', ',', ')', '<']).next().unwrap_or_default();
        let parameter = match kind {
            "!tt.ptr" => Parameter::Pointer,
            "!tt.tensordesc" if let Some(descriptor) = descriptors.next() => {
                descriptor.tensor_map()?
            }
            "i1" if size == 1 => Parameter::Bool,
            "i1" | "i8" | "i16" | "i32" | "i64" if matches!(size, 1 | 2 | 4 | 8) => {
                Parameter::Int(size)
            }
            "bf16" => Parameter::BFloat16,
            "f16" => Parameter::Float(2),
            "f32" => Parameter::Float(4),
            "f64" => Parameter::Float(8),
            _ => return Err(Error::value(format!("`{name}` has the unknown type `{kind:.64}`"))),
        };
        let assumptions = Assumptions {
            multiple_of: number_after(text, "tt.divisibility = "),
            element: element_type(text),
            has_short_offsets: number_after(text, "tt.pointer_range = ") == Some(32),
        };
        declarations.push(Declaration { name: name.to_owned(), parameter, assumptions });
    }
    Ok(declarations)
}

fn number_after(text: &str, label: &str) -> Option<u64> {
    let (_, rest) = text.split_once(label)?;
    rest.split(' ').next()?.parse().ok()
}

/// The `f32` of `!tt.ptr<f32>`, `!tt.tensordesc<64x64xf32>` or `!tt.tensordesc<tensor<64x64xf32>>`.
fn element_type(text: &str) -> Option<Element> {
    let (kind, _) = text.strip_prefix("!tt.")?.split_once(['>', ','])?;
    let name = kind.rsplit(['<', 'x']).next()?;
    Some(Element::Named(name.to_owned()))
}
