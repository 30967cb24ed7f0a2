//! The message of a failed check: the function, the parameter, what it must be and what it is.
#![forbid(unsafe_code)]

use super::check::{Mismatch, Problem};
use super::print::{dtype_name, dtype_names};
use super::{Axis, Formula, Literal, Parameter, Signature, Strides, TensorType, Type, devices};
use crate::abi::index;
use crate::error::{Error, Lossy};
use crate::tensor::Layout;
use crate::value::AnyView;

/// A call that was refused at `position`.
struct RefusedCall<'a> {
    signature: &'a Signature,
    args: &'a [AnyView<'a>],
    position: usize,
}

impl Signature {
    #[cold]
    pub(super) fn refusal(&self, function: &[u8], args: &[AnyView<'_>], found: Mismatch) -> Error {
        let Mismatch { position, problem } = found;
        let kind = match problem {
            Problem::Missing | Problem::Extra | Problem::Type => "TypeError",
            Problem::Dtype | Problem::OtherDtype(_) => "TypeError",
            _ => "ValueError",
        };
        let why = RefusedCall { signature: self, args, position }.explain(problem);
        Error::new(kind, format!("{}: {why}", Lossy(function)))
    }
}

fn type_of(arg: &AnyView<'_>) -> String {
    match arg.type_index() {
        _ if arg.is_tensor() => "a tensor".into(),
        _ if arg.as_str().is_some() => "str".into(),
        _ if arg.as_bytes().is_some() => "bytes".into(),
        index::BIG_INT => "an int that is out of its range".into(),
        index::DLTENSOR_PTR | index::TENSOR => "NULL".into(),
        _ => arg.type_key().into(),
    }
}

impl RefusedCall<'_> {
    fn explain(&self, problem: Problem) -> String {
        let signature = self.signature;
        let most = signature.parameters.len();
        let given = self.args.len();
        let Some(parameter) = signature.parameters.get(self.position) else {
            let plural = if most == 1 { "" } else { "s" };
            return format!("it takes {most} argument{plural}, not {given} ({signature})");
        };
        let name = &parameter.name;
        let arg = self.args.get(self.position);
        let layout = arg.and_then(|arg| arg.tensor_layout()?.ok());
        match (problem, &parameter.kind, layout) {
            (Problem::Missing, ..) => {
                format!("{name} is missing: it has {given} of {most} arguments ({signature})")
            }
            (Problem::Invalid(why), ..) => format!("{name} is an {}", Lossy(why.message())),
            (Problem::Type, kind, _) => {
                let tensor = if matches!(kind, Type::Tensor(_)) { "a tensor, " } else { "" };
                let wanted = signature.type_text(self.position);
                let given = arg.map_or_else(String::new, type_of);
                format!("{name} must be {tensor}{wanted}, not {given}")
            }
            (problem, Type::Tensor(tensor), Some(layout)) => {
                format!("{name} {}", self.explain_tensor(problem, tensor, layout))
            }
            (problem, ..) => format!("{name} {}", self.explain_int(problem, parameter)),
        }
    }

    fn explain_int(&self, problem: Problem, parameter: &Parameter) -> String {
        let given = match (self.args.get(self.position), &parameter.default) {
            (None, Some(Literal::Int(default))) => *default,
            (arg, _) => arg.and_then(|arg| arg.as_int()).unwrap_or_default(),
        };
        match (problem, &parameter.kind) {
            (Problem::OtherSize(known), Type::Int { size: Some(size) }) => {
                format!("must be {known} (from {}), not {given}", self.source_of_size(*size))
            }
            _ => format!("is a size, and must be 0 or more, not {given}"),
        }
    }

    fn explain_tensor(&self, problem: Problem, tensor: &TensorType, layout: Layout<'_>) -> String {
        let shape = layout.shape;
        let declared = self.signature.shape_text(tensor);
        let dtype = dtype_name(layout.raw.dtype);
        let device = devices::show(devices::device_of(layout.raw.device, &self.signature.devices));
        match problem {
            Problem::Dtype => {
                format!("must have dtype {}, not {dtype}", dtype_names(&tensor.dtypes).join(" or "))
            }
            Problem::OtherDtype(known) => {
                let (source, _) =
                    self.first_tensor(|it| it.dtype_variable == tensor.dtype_variable);
                format!("must have dtype {} (as {source} has), not {dtype}", dtype_name(known))
            }
            Problem::Device if tensor.is_on_host => format!("must be on the host, not {device}"),
            Problem::Device => {
                format!("must be on {}, not {device}", self.signature.device_names().join(" or "))
            }
            Problem::OtherDevice(known) => {
                let (source, _) = self.first_tensor(|it| !it.is_on_host);
                format!("must be on {} (as {source} is), not {device}", devices::show(known))
            }
            Problem::Rank => format!("must have shape {declared}, not {shape:?}"),
            Problem::LeadingAxes => {
                let (source, leading) = self.first_tensor(|it| it.has_leading_axes);
                format!(
                    "must have shape {declared} with ... = {leading:?} (from {source}), \
                     not {shape:?}"
                )
            }
            Problem::Extent { axis, size } => {
                let condition = self.condition(tensor.axes[axis], size);
                format!("must have shape {declared}{condition}, not {shape:?}")
            }
            Problem::Strides => {
                let wanted = match tensor.strides {
                    Strides::Rows => "have a last stride of 1",
                    _ => "be contiguous",
                };
                let strides = layout.strides.unwrap_or_default();
                format!("must {wanted}, but has shape {shape:?} and strides {strides:?}")
            }
            Problem::Alignment(bytes) => {
                let found = 1u64 << layout.first_address().trailing_zeros();
                format!("must be aligned to {bytes} bytes, not {found}")
            }
            _ => "is written, but is read-only".into(),
        }
    }

    /// What an axis had to be, given the `size` of its name.
    fn condition(&self, axis: Axis, size: Option<i64>) -> String {
        let Axis::Named(name, formula) = axis else { return String::new() };
        let size_name = self.signature.size_name(name);
        let Some(size) = size else { return format!(" for some whole {size_name} of 0 or more") };
        let known = format!("{size_name} = {size} (from {})", self.source_of_size(name));
        match (formula, formula.apply(size)) {
            (Formula::Same, _) => format!(" with {known}"),
            (_, Some(extent)) => {
                format!(" with {known}, so {} = {extent}", self.signature.axis_text(axis))
            }
            (_, None) => {
                format!(" with {known}, which {} must fit", self.signature.axis_text(axis))
            }
        }
    }

    /// The parameters so far that were not given None, each with its argument.
    fn earlier(&self) -> impl Iterator<Item = (&Parameter, AnyView<'_>)> {
        let pairs = self.signature.parameters.iter().zip(self.args.iter().copied());
        pairs.take(self.position + 1).filter(|(_, arg)| !arg.is_none())
    }

    /// The name and leading axes of the first tensor that `matches`.
    fn first_tensor(&self, matches: impl Fn(&TensorType) -> bool) -> (&str, &[i64]) {
        for (parameter, arg) in self.earlier() {
            if let Type::Tensor(tensor) = &parameter.kind
                && matches(tensor)
                && let Some(Ok(layout)) = arg.tensor_layout()
            {
                let leading_count = layout.shape.len().saturating_sub(tensor.axes.len());
                return (&parameter.name, &layout.shape[..leading_count]);
            }
        }
        ("", &[])
    }

    /// Names what fixed a size: the first tensor with such an axis, or the int argument.
    fn source_of_size(&self, size: u8) -> &str {
        let has_size = |axis: &Axis| matches!(axis, Axis::Named(name, _) if *name == size);
        let found = self.earlier().find(|(parameter, _)| match &parameter.kind {
            Type::Int { size: own } => *own == Some(size),
            Type::Tensor(tensor) => tensor.axes.iter().any(has_size),
            _ => false,
        });
        match found {
            Some((Parameter { kind: Type::Tensor(_), name, .. }, _)) => name,
            _ => "the argument",
        }
    }
}
