//! Checks the arguments of a call, and expands them to the values of a kernel's parameters.
#![forbid(unsafe_code)]

use super::declaration::{Assumptions, Element};
use crate::abi::{DLDataType, DLDataTypeCode};
use crate::dtype;
use crate::error::{Error, Lossy, Result};
use crate::tensor::Layout;
use crate::value::AnyView;
use smallvec::SmallVec;

pub(super) type Values<'a> = SmallVec<[AnyView<'a>; 32]>;

/// What a kernel's caller passes. A tensor descriptor is one argument, but several parameters.
#[derive(Default)]
pub(super) struct Arguments {
    arguments: Vec<Argument>,
}

struct Argument {
    name: String,
    assumptions: Assumptions,
    /// The parameters that follow it, if it is a tensor descriptor.
    derived: Vec<Derived>,
}

/// A parameter whose value comes from the tensor of the descriptor before it.
enum Derived {
    Extent(usize),
    Stride(usize),
    /// An option of the descriptor, which is off: padding with NaN, or rounding to TF32.
    Off,
}

impl Derived {
    /// Reads what follows a descriptor's name, such as `.shape.1`. A repeated name ends in `_N`.
    fn parse(suffix: &str) -> Option<Self> {
        let suffix = suffix.split('_').next()?;
        if let Some(axis) = suffix.strip_prefix(".shape.") {
            return axis.parse().ok().map(Self::Extent);
        }
        if let Some(axis) = suffix.strip_prefix(".stride.") {
            return axis.parse().ok().map(Self::Stride);
        }
        matches!(suffix, ".padding" | ".roundF32ToTF32").then_some(Self::Off)
    }
}

impl Arguments {
    /// Adds the kernel's next parameter, as a new argument or as a part of the last one.
    pub(super) fn add(&mut self, name: String, assumptions: Assumptions) {
        if let Some(last) = self.arguments.last_mut()
            && let Some(derived) = name.strip_prefix(&last.name).and_then(Derived::parse)
        {
            last.derived.push(derived);
        } else {
            self.arguments.push(Argument { name, assumptions, derived: Vec::new() });
        }
    }

    /// The values of all parameters but the hidden ones.
    pub(super) fn expand<'a>(&self, args: &[AnyView<'a>]) -> Result<Values<'a>> {
        if args.len() != self.arguments.len() {
            let names: Vec<_> = self.arguments.iter().map(|it| it.name.as_str()).collect();
            let wanted = names.len();
            let given = args.len();
            return Err(Error::wrong_type(format!(
                "it takes {wanted} arguments ({}), but got {given}; constants are compiled in",
                names.join(", ")
            )));
        }
        let mut values = Values::new();
        for (argument, arg) in self.arguments.iter().zip(args) {
            argument
                .push(*arg, &mut values)
                .map_err(|why| why.within(format_args!("argument `{}`", argument.name)))?;
        }
        Ok(values)
    }
}

impl Argument {
    fn push<'a>(&self, arg: AnyView<'a>, values: &mut Values<'a>) -> Result<()> {
        let tensor = arg.tensor_layout().transpose()?;
        self.assumptions.check(arg, tensor)?;
        values.push(arg);
        if self.derived.is_empty() {
            return Ok(());
        }
        let tensor = tensor.ok_or_else(|| {
            Error::wrong_type(format!("a descriptor takes a tensor, not {}", arg.type_key()))
        })?;
        self.check_descriptor(tensor)?;
        values.extend(self.derived.iter().map(|derived| match *derived {
            Derived::Extent(axis) => AnyView::from(tensor.shape[axis]),
            Derived::Stride(axis) => AnyView::from(stride(tensor, axis)),
            Derived::Off => AnyView::from(0_i64),
        }));
        Ok(())
    }

    fn check_descriptor(&self, tensor: Layout<'_>) -> Result<()> {
        let axes = self.derived.iter().filter_map(|derived| match derived {
            Derived::Extent(axis) | Derived::Stride(axis) => Some(*axis),
            Derived::Off => None,
        });
        let last = axes.max().unwrap_or_default();
        let rank = tensor.shape.len();
        if rank.checked_sub(1) != Some(last) {
            let wanted = last.saturating_add(1);
            return Err(Error::value(format!("it has {rank} axes, and its descriptor {wanted}")));
        }
        let bits = i64::from(tensor.raw.dtype.bits);
        let are_rows_aligned =
            (0..last).all(|axis| stride(tensor, axis).wrapping_mul(bits) % 128 == 0);
        if stride(tensor, last) != 1
            || !are_rows_aligned
            || !tensor.first_address().is_multiple_of(16)
        {
            return Err(Error::value(
                "a descriptor needs a last stride of 1, and an address and other strides that are \
                 multiples of 16 bytes",
            ));
        }
        Ok(())
    }
}

fn stride(tensor: Layout<'_>, axis: usize) -> i64 {
    match tensor.strides {
        Some(strides) => strides[axis],
        None => tensor.shape[axis + 1..].iter().fold(1, |all, &size| size.saturating_mul(all)),
    }
}

/// The distance in bytes from a tensor's first element to its furthest.
fn reach(tensor: Layout<'_>) -> u64 {
    let steps = tensor.shape.iter().enumerate().map(|(axis, &size)| {
        stride(tensor, axis).unsigned_abs().saturating_mul(size.max(1) as u64 - 1)
    });
    steps.fold(0, u64::saturating_add).saturating_mul(tensor.raw.dtype.bits.into()) / 8
}

/// Whether `dtype` suits `element`. The IR's integers have no sign, and its 8-bit floats do not map
/// one to one onto DLPack's.
fn is_element(dtype: DLDataType, element: &Element) -> bool {
    use DLDataTypeCode::*;
    let is = |code: DLDataTypeCode| dtype.code == code as u8;
    let bits = u32::from(dtype.bits) * u32::from(dtype.lanes);
    let name = match element {
        Element::Named(name) => name,
        Element::Bits(wanted) => return bits == *wanted,
    };
    let has_bits = |number: &str| number.parse() == Ok(bits);
    match name.split_at_checked(1) {
        _ if name == "bf16" => is(kDLBfloat) && bits == 16,
        _ if name == "i1" || name.starts_with("f8") => bits == 8,
        Some(("f", number)) => is(kDLFloat) && has_bits(number),
        Some(("i", number)) => has_bits(number) && !is(kDLFloat) && !is(kDLBfloat),
        _ => true,
    }
}

impl Assumptions {
    /// Code that was specialised gives wrong results, with no error, for other arguments.
    fn check(&self, arg: AnyView<'_>, tensor: Option<Layout<'_>>) -> Result<()> {
        let number = match (tensor, arg.as_int()) {
            (Some(tensor), _) => Some(tensor.first_address()),
            (None, Some(int)) => Some(int.unsigned_abs()),
            (None, None) => arg.as_pointer().map(|pointer| pointer as u64),
        };
        if let (Some(number), Some(factor)) = (number, self.multiple_of)
            && !number.is_multiple_of(factor)
        {
            let what = if self.element.is_some() { "an address that is a" } else { "a" };
            return Err(Error::value(format!("it was compiled for {what} multiple of {factor}")));
        }
        let Some(tensor) = tensor else { return Ok(()) };
        if let Some(element) = &self.element
            && !is_element(tensor.raw.dtype, element)
        {
            let name = dtype::name(tensor.raw.dtype)?;
            let given = Lossy(name.as_str().unwrap_or_default());
            return Err(Error::wrong_type(format!("it was compiled for {element}, not {given}")));
        }
        if self.has_short_offsets && reach(tensor) >= 1 << 31 {
            return Err(Error::value("it was compiled for a tensor of under 2 GiB"));
        }
        Ok(())
    }
}
