//! A kernel's own parameters. The metadata has none, so they come from its IR or else its image.
#![forbid(unsafe_code)]

use super::metadata::{Descriptor, Metadata};
use crate::device::kernel::{MapOptions, Parameter};
use crate::device_code::{Kind, ParameterInfo};
use crate::error::{Error, Result};

const TENSOR_MAP_BYTES: usize = 128;

pub(super) struct Declared {
    /// The sizes that follow a tensor descriptor `x` are named `x.shape.0` and so on.
    pub(super) name: String,
    pub(super) parameter: Parameter,
    pub(super) assumptions: Assumptions,
}

impl Declared {
    fn new(name: String, parameter: Parameter) -> Self {
        Self { name, parameter, assumptions: Assumptions::default() }
    }
}

/// What the compiler took for granted about an argument.
#[derive(Default)]
pub(super) struct Assumptions {
    /// Of an integer, or of an address.
    pub(super) multiple_of: Option<u64>,
    /// A tensor's element as the IR spells it, such as `f32` or `i8`, or `b16` for any of 16 bits.
    pub(super) element: Option<String>,
    /// Offsets from the address fit in 31 bits.
    pub(super) has_short_offsets: bool,
}

/// Reads `tt.func public @name(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32)`.
pub(super) fn from_ir(
    ir: &str,
    metadata: &Metadata,
    image: &[ParameterInfo],
) -> Result<Vec<Declared>> {
    let start = format!("tt.func public @{}(", metadata.name);
    let list = ir.split_once(&start).and_then(|(_, rest)| rest.lines().next());
    let list = list.ok_or_else(|| Error::value("its IR is of another kernel"))?;
    let declarations: Vec<_> = list.split('%').filter_map(|it| it.split_once(": ")).collect();
    if !matches!(image.len().checked_sub(declarations.len()), Some(0..=2)) {
        return Err(Error::value(format!(
            "its IR has {} parameters, and its image {}",
            declarations.len(),
            image.len()
        )));
    }
    let mut descriptors = metadata.tensordesc_meta.iter().flatten();
    let mut all = Vec::new();
    for ((name, rest), actual) in declarations.into_iter().zip(image) {
        let kind = rest.split([' ', ',', ')', '<']).next().unwrap_or_default();
        let parameter = match kind {
            "!tt.ptr" => Parameter::Pointer,
            "!tt.tensordesc" if let Some(descriptor) = descriptors.next() => {
                tensor_map(descriptor)?
            }
            "i1" if actual.size == 1 => Parameter::Bool,
            "i1" | "i8" | "i16" | "i32" | "i64" if is_scalar(actual) => Parameter::Int(actual.size),
            "bf16" => Parameter::BFloat16,
            "f16" => Parameter::Float(2),
            "f32" => Parameter::Float(4),
            "f64" => Parameter::Float(8),
            _ => return Err(Error::value(format!("`{name}` has the unknown type `{kind:.64}`"))),
        };
        let assumptions = Assumptions {
            multiple_of: attribute(rest, "tt.divisibility = "),
            element: element(rest),
            has_short_offsets: attribute(rest, "tt.pointer_range = ") == Some(32),
        };
        all.push(Declared { name: name.to_owned(), parameter, assumptions });
    }
    Ok(all)
}

fn is_scalar(parameter: &ParameterInfo) -> bool {
    matches!(parameter.size, 1 | 2 | 4 | 8)
}

fn attribute(declaration: &str, start: &str) -> Option<u64> {
    declaration.split_once(start)?.1.split(' ').next()?.parse().ok()
}

/// Of `!tt.ptr<f32>`, `!tt.tensordesc<64x64xf32>` or `!tt.tensordesc<tensor<64x64xf32>>`.
fn element(declaration: &str) -> Option<String> {
    let (kind, _) = declaration.strip_prefix("!tt.")?.split_once(['>', ','])?;
    kind.rsplit(['<', 'x']).next().map(str::to_owned)
}

/// An image has each size, and for some formats a kind. Arguments are named by their position.
pub(super) fn from_image(metadata: &Metadata, image: &[ParameterInfo]) -> Result<Vec<Declared>> {
    let count = image.len().checked_sub(metadata.hidden_pointers());
    let count = count.ok_or_else(|| Error::value("its image lacks Triton's hidden parameters"))?;
    let mut descriptors = metadata.tensordesc_meta.iter().flatten();
    let mut all = Vec::new();
    let mut position = 0;
    while let Some(actual) = image[..count].get(all.len()) {
        let name = format!("#{position}");
        position += 1;
        let parameter = match (actual.kind, actual.size) {
            (Kind::Pointer, _) => Parameter::Pointer,
            (Kind::Float, size @ (4 | 8)) => Parameter::Float(size),
            (Kind::Integer, size @ (1 | 2 | 4)) => Parameter::Int(size),
            (_, size) if is_scalar(actual) => Parameter::Number(size),
            (_, TENSOR_MAP_BYTES) if let Some(descriptor) = descriptors.next() => {
                all.extend(descriptor_with_sizes(&name, descriptor)?);
                continue;
            }
            (_, size) => return Err(Error::value(format!("it has a parameter of {size} bytes"))),
        };
        all.push(Declared::new(name, parameter));
    }
    Ok(all)
}

/// A tensor map is followed by its tensor's shape and strides.
fn descriptor_with_sizes(name: &str, descriptor: &Descriptor) -> Result<Vec<Declared>> {
    let mut map = Declared::new(name.to_owned(), tensor_map(descriptor)?);
    map.assumptions.element = Some(format!("b{}", 8 * u32::from(descriptor.elem_size)));
    let mut all = vec![map];
    for (part, size) in [("shape", 4), ("stride", 8)] {
        for axis in 0..descriptor.block_size.len() {
            all.push(Declared::new(format!("{name}.{part}.{axis}"), Parameter::Int(size)));
        }
    }
    Ok(all)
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
