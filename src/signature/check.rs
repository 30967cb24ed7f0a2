//! Checks a call's arguments against a signature, in one pass that allocates nothing.
#![forbid(unsafe_code)]

use super::devices::{DeviceKind, device_of};
use super::{
    Axis, DTYPE_VARIABLES, Literal, MAX_SIZE_NAMES, Parameter, Signature, Strides, TensorType, Type,
};
use crate::abi::DLDataTypeCode::kDLComplex;
use crate::abi::{DLDataType, DLDevice, DLTensor, index};
use crate::error::Error;
use crate::tensor::{HOST, Layout};
use crate::value::AnyView;
use std::hint::cold_path;

/// What is wrong with one argument. `mismatch.rs` turns it into a message.
pub(super) enum Problem {
    Missing,
    Extra,
    Type,
    Invalid(Error),
    ReadOnly,
    Dtype,
    /// An earlier tensor with the same dtype variable has this dtype.
    OtherDtype(DLDataType),
    Device,
    /// The first tensor is on this device.
    OtherDevice(DLDevice),
    Rank,
    LeadingAxes,
    /// A declared axis has the wrong extent. `size` is the value of the axis's name, if known.
    Extent {
        axis: usize,
        size: Option<i64>,
    },
    /// An int parameter names a size, which an earlier tensor has fixed at this value.
    OtherSize(i64),
    NegativeSize,
    Strides,
    Alignment(u64),
}

pub(super) struct Mismatch {
    pub(super) position: usize,
    pub(super) problem: Problem,
}

/// Whether the arguments can be passed on as they are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Exact,
    /// A default must be added, or a number converted.
    Incomplete,
}

/// The device, sizes and dtypes that the arguments so far have fixed.
struct Checker<'a> {
    fit: Fit,
    device: Option<DLDevice>,
    leading_axes: Option<&'a [i64]>,
    sizes: Bindings<i64, MAX_SIZE_NAMES>,
    dtypes: Bindings<DLDataType, DTYPE_VARIABLES>,
}

/// Up to 32 variables, each of which keeps the first value that it is given.
struct Bindings<T, const N: usize> {
    /// A bit for each variable.
    is_bound: u32,
    values: [T; N],
}

impl<T: Copy, const N: usize> Bindings<T, N> {
    #[inline(always)]
    fn new(filler: T) -> Self {
        Self { is_bound: 0, values: [filler; N] }
    }

    #[inline(always)]
    fn get(&self, variable: u8) -> Option<T> {
        let is_bound = self.is_bound & (1 << variable) != 0;
        if is_bound { Some(self.values[usize::from(variable)]) } else { None }
    }

    #[inline(always)]
    fn get_or_insert(&mut self, variable: u8, value: T) -> T {
        if let Some(bound) = self.get(variable) {
            return bound;
        }
        self.is_bound |= 1 << variable;
        self.values[usize::from(variable)] = value;
        value
    }
}

#[inline(always)]
fn require(holds: bool, problem: impl FnOnce() -> Problem) -> Result<(), Problem> {
    if holds {
        return Ok(());
    }
    cold_path();
    Err(problem())
}

/// The largest power of two that divides the element's size, or a complex number's parts'.
#[inline(always)]
fn natural_alignment(dtype: DLDataType) -> u64 {
    let parts = if dtype.code == kDLComplex as u8 { 2 } else { 1 };
    let bytes = (u64::from(dtype.bits) * u64::from(dtype.lanes) / 8 / parts).max(1);
    1 << bytes.trailing_zeros()
}

impl Signature {
    #[inline(always)]
    pub(super) fn check(&self, args: &[AnyView<'_>]) -> Result<Fit, Mismatch> {
        let mut checker = Checker {
            fit: Fit::Exact,
            device: None,
            leading_axes: None,
            sizes: Bindings::new(0),
            dtypes: Bindings::new(DLDataType { code: 0, bits: 0, lanes: 0 }),
        };
        if args.len() != self.parameters.len() {
            self.check_count(args.len())?;
            checker.fit = Fit::Incomplete;
        }
        for (position, parameter) in self.parameters.iter().enumerate() {
            let checked = match args.get(position) {
                Some(&arg) => checker.argument(parameter, arg, &self.devices),
                None => checker.default(parameter),
            };
            checked.map_err(|problem| Mismatch { position, problem })?;
        }
        Ok(checker.fit)
    }

    fn check_count(&self, count: usize) -> Result<(), Mismatch> {
        let Some(omitted) = self.parameters.get(count..) else {
            return Err(Mismatch { position: self.parameters.len(), problem: Problem::Extra });
        };
        match omitted.iter().position(|parameter| parameter.default.is_none()) {
            Some(at) => Err(Mismatch { position: count + at, problem: Problem::Missing }),
            None => Ok(()),
        }
    }
}

impl<'a> Checker<'a> {
    #[inline(always)]
    fn argument(
        &mut self,
        parameter: &Parameter,
        arg: AnyView<'a>,
        devices: &[DeviceKind],
    ) -> Result<(), Problem> {
        match (&parameter.kind, arg.type_index()) {
            (Type::Tensor(tensor), index::TENSOR | index::DLTENSOR_PTR) => {
                let layout = arg.tensor_layout().ok_or(Problem::Type)?;
                self.tensor(tensor, layout.map_err(Problem::Invalid)?, devices)?;
                if !parameter.access.needs_writable() {
                    return Ok(());
                }
                let is_read_only = arg.downcast::<DLTensor>().is_some_and(|it| it.is_read_only());
                require(!is_read_only, || Problem::ReadOnly)
            }
            (Type::Int { size }, index::INT) => self.int(*size, arg.payload() as i64),
            (Type::Int { size }, index::BOOL) => {
                self.fit = Fit::Incomplete;
                self.int(*size, arg.payload() as i64)
            }
            (Type::Float, index::INT | index::BOOL) => {
                self.fit = Fit::Incomplete;
                Ok(())
            }
            (Type::Float, index::BIG_INT) if big_to_float(&arg).is_some() => {
                self.fit = Fit::Incomplete;
                Ok(())
            }
            (Type::Bool, index::INT) if arg.payload() <= 1 => {
                self.fit = Fit::Incomplete;
                Ok(())
            }
            (Type::Float, index::FLOAT) | (Type::Bool, index::BOOL) | (Type::Any, _) => Ok(()),
            (_, index::NONE) => {
                require(matches!(parameter.default, Some(Literal::None)), || Problem::Type)
            }
            (Type::Str, _) => require(arg.as_str().is_some(), || Problem::Type),
            _ => Err(Problem::Type),
        }
    }

    fn default(&mut self, parameter: &Parameter) -> Result<(), Problem> {
        match (&parameter.kind, &parameter.default) {
            (Type::Int { size }, Some(Literal::Int(value))) => self.int(*size, *value),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn int(&mut self, size: Option<u8>, value: i64) -> Result<(), Problem> {
        let Some(size) = size else { return Ok(()) };
        require(value >= 0, || Problem::NegativeSize)?;
        let known = self.sizes.get_or_insert(size, value);
        require(known == value, || Problem::OtherSize(known))
    }

    #[inline(always)]
    fn tensor(
        &mut self,
        tensor: &TensorType,
        layout: Layout<'a>,
        devices: &[DeviceKind],
    ) -> Result<(), Problem> {
        self.device(tensor, layout.raw.device, devices)?;
        self.dtype(tensor, layout.raw.dtype)?;
        self.shape(tensor, layout.shape)?;
        if layout.elements == 0 {
            return Ok(());
        }
        layout.require_data().map_err(Problem::Invalid)?;
        let has_strides = match tensor.strides {
            Strides::Contiguous => layout.is_contiguous(),
            Strides::Rows => {
                let last_stride = layout.strides.and_then(<[i64]>::last);
                last_stride.is_none_or(|&stride| stride == 1) || layout.shape.last() == Some(&1)
            }
            Strides::Any => true,
        };
        require(has_strides, || Problem::Strides)?;
        let alignment = tensor.alignment.map_or(natural_alignment(layout.raw.dtype), u64::from);
        require(layout.first_address() & (alignment - 1) == 0, || Problem::Alignment(alignment))
    }

    #[inline(always)]
    fn device(
        &mut self,
        tensor: &TensorType,
        memory: DLDevice,
        devices: &[DeviceKind],
    ) -> Result<(), Problem> {
        if tensor.is_on_host {
            let device = device_of(memory, &[DeviceKind(HOST.device_type)]);
            return require(device == HOST, || Problem::Device);
        }
        let device = device_of(memory, devices);
        if let Some(first) = self.device {
            return require(device == first, || Problem::OtherDevice(first));
        }
        self.device = Some(device);
        let is_declared = devices.iter().any(|kind| kind.0 == device.device_type);
        require(devices.is_empty() || is_declared, || Problem::Device)
    }

    #[inline(always)]
    fn dtype(&mut self, tensor: &TensorType, dtype: DLDataType) -> Result<(), Problem> {
        if let Some(variable) = tensor.dtype_variable {
            let known = self.dtypes.get_or_insert(variable, dtype);
            require(known == dtype, || Problem::OtherDtype(known))?;
        }
        require(tensor.dtypes.is_empty() || tensor.dtypes.contains(&dtype), || Problem::Dtype)
    }

    #[inline(always)]
    fn shape(&mut self, tensor: &TensorType, shape: &'a [i64]) -> Result<(), Problem> {
        let leading_count = shape.len().checked_sub(tensor.axes.len()).ok_or(Problem::Rank)?;
        let (leading, extents) = shape.split_at(leading_count);
        if tensor.has_leading_axes {
            let known = *self.leading_axes.get_or_insert(leading);
            // A call of `memcmp` would cost more than these few comparisons.
            require(known.iter().eq(leading), || Problem::LeadingAxes)?;
        } else {
            require(leading.is_empty(), || Problem::Rank)?;
        }
        for (axis, (&declared, &extent)) in tensor.axes.iter().zip(extents).enumerate() {
            match declared {
                Axis::Any => {}
                Axis::Fixed(fixed) => {
                    require(extent == fixed, || Problem::Extent { axis, size: None })?;
                }
                Axis::Named(name, formula) => {
                    let fits = match formula.solve(extent) {
                        Some(size) => self.sizes.get_or_insert(name, size) == size,
                        None => false,
                    };
                    require(fits, || Problem::Extent { axis, size: self.sizes.get(name) })?;
                }
            }
        }
        Ok(())
    }
}

/// The nearest float to an int of any size, unless that is an infinity.
#[cold]
pub(super) fn big_to_float(arg: &AnyView<'_>) -> Option<f64> {
    /// One more than the words of the largest float.
    const MAX_WORDS: usize = 17;
    if arg.as_int_words()?.len() > MAX_WORDS {
        return None;
    }
    let decimal = crate::convert::to_decimal(arg).ok()?;
    decimal.parse().ok().filter(|float: &f64| float.is_finite())
}
