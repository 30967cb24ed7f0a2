//! Reads a kernel's parameters from Triton's IR, the only file that has their types.
#![forbid(unsafe_code)]

use super::metadata::{Descriptor, Metadata};
use crate::device::kernel::{MapOptions, Parameter};
use crate::error::{Error, Result};

/// A parameter as the IR declares it.
pub(super) struct Declaration {
    /// The sizes that follow a tensor descriptor `x` are named `x.shape.0` and so on.
    pub(super) name: String,
    pub(super) parameter: Parameter,
    pub(super) assumptions: Assumptions,
}

/// What the compiler took for granted about an argument.
pub(super) struct Assumptions {
    /// A factor of the integer, or of the address.
    pub(super) multiple_of: Option<u64>,
    /// A tensor's element type as the IR spells it, such as `f32` or `i8`.
    pub(super) element: Option<String>,
    /// Offsets from the address fit in 31 bits.
    pub(super) has_short_offsets: bool,
}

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
                tensor_map(descriptor)?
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
fn element_type(text: &str) -> Option<String> {
    let (kind, _) = text.strip_prefix("!tt.")?.split_once(['>', ','])?;
    kind.rsplit(['<', 'x']).next().map(str::to_owned)
}

fn tensor_map(descriptor: &Descriptor) -> Result<Parameter> {
    if descriptor.is_im2col || descriptor.fp4_padded {
        return Err(Error::value("Tenon cannot make its im2col or padded float4 descriptor"));
    }
    let swizzle = ["0", "32", "64", "128"].get(descriptor.swizzle).unwrap_or(&"unknown");
    let tile: Vec<_> = descriptor.block_size.iter().map(u32::to_string).collect();
    let options = format!("box={} swizzle={swizzle} promotion=128", tile.join("x"));
    Ok(Parameter::TensorMap(Box::new(MapOptions::parse(&options)?)))
}
