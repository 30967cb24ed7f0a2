//! Turns Python's values into the ABI's, for one call.

use crate::any::{Any, View};
use crate::arrays::{dlpack, numpy, torch};
use crate::blocks::{self, Block};
use crate::device::DeviceId;
use crate::function::Callable;
use crate::interpreter::{self, Raised, Result};
use crate::kinds::{self, Classified, Kind};
use crate::placement::Placement;
use crate::temporaries::Temporaries;
use crate::thread::Thread;
use crate::value::Value;
use crate::{binding, callback, containers, error, hooks, stack};
use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple};
use pyo3::{PyTypeCheck, ffi};

/// How deep lists and dicts may nest.
const MAX_DEPTH: u32 = 500;
/// Stack for one more level, the Python code that it may call, and raising an exception.
const STACK_ROOM: usize = 48 << 10;

/// What a value is converted for.
#[pyclass(eq, frozen, module = "tenon._native", rename_all = "UPPERCASE")]
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A call of a user's function.
    Kernel,
    /// A call of one of the runtime's own functions.
    Runtime,
    /// A callback's result, which may be any Python object.
    Result,
}

/// A converted value borrows from its Python object, and from the call's `Temporaries`.
pub struct Converter<'a, 'py> {
    temporaries: &'a Temporaries<'a, 'py>,
    purpose: Purpose,
    /// How many containers enclose the value that is being converted.
    depth: u32,
    pub placement: Placement<'a, 'py>,
}

impl<'a, 'py> Converter<'a, 'py> {
    /// `block` has the stream that the values are for, if one has been chosen.
    #[inline]
    pub fn new(
        temporaries: &'a Temporaries<'a, 'py>,
        purpose: Purpose,
        block: Option<&'a Block>,
    ) -> Self {
        Self { temporaries, purpose, depth: 0, placement: Placement::new(block) }
    }

    /// Runs `work` with a new converter, and then releases its temporaries.
    #[inline(always)]
    pub fn with<T>(
        py: Python<'py>,
        purpose: Purpose,
        block: Option<&Block>,
        work: impl FnOnce(&mut Converter<'_, 'py>) -> T,
    ) -> T {
        Thread::with(|thread| {
            let temporaries = Temporaries::new(py, thread);
            work(&mut Converter::new(&temporaries, purpose, block))
        })
    }

    /// As `convert`, and a refusal names the argument's position.
    #[inline(always)]
    pub fn argument<'v>(
        &mut self,
        value: &'v Bound<'py, PyAny>,
        position: isize,
    ) -> Result<View<'v>>
    where
        'a: 'v,
    {
        self.convert(value).map_err(|raised| add_position(value.py(), raised, position))
    }

    /// The commonest classes are tested first, and need no lookup.
    #[inline(always)]
    pub fn convert<'v>(&mut self, value: &'v Bound<'py, PyAny>) -> Result<View<'v>>
    where
        'a: 'v,
    {
        if let Some(tensor) = binding::tensor::as_own(value) {
            self.placement.note_value(value.py(), Kind::BindingObject, tensor)?;
            Ok(tensor)
        } else if let Some(int) = interpreter::as_exactly::<PyInt>(value) {
            self.int(int)
        } else if let Some(float) = interpreter::as_exactly::<PyFloat>(value) {
            Ok(View::float(float.value()))
        } else if let Some(bool) = interpreter::as_exactly::<PyBool>(value) {
            Ok(View::bool(bool.is_true()))
        } else if value.is_none() {
            Ok(View::NONE)
        } else {
            let classified = kinds::of(value)?;
            let view = self.object(classified)?;
            self.placement.note_value(value.py(), classified.kind(), view)?;
            Ok(view)
        }
    }

    #[inline(always)]
    fn int(&mut self, int: &Bound<'py, PyInt>) -> Result<View<'a>> {
        let mut overflow = 0;
        // SAFETY: `int` is a live object. As it is an int, this raises no exception.
        let number = unsafe { ffi::PyLong_AsLongLongAndOverflow(int.as_ptr(), &mut overflow) };
        if overflow == 0 { Ok(View::int(number)) } else { self.simplified(int) }
    }

    #[inline(always)]
    fn object<'v>(&mut self, object: Classified<'v, 'py>) -> Result<View<'v>>
    where
        'a: 'v,
    {
        let pool = self.temporaries.pool;
        match object.kind() {
            Kind::Numpy => match numpy::read(object, pool)? {
                Some(tensor) => self.temporaries.keep(tensor),
                None => self.simplified(object.value()),
            },
            Kind::Torch => match torch::read(object, pool)? {
                Some(tensor) => self.framework_tensor(object, tensor),
                None => self.framework_array_in_python(object),
            },
            Kind::BindingObject => match binding::object_of(object)? {
                Some(view) => Ok(view),
                None => self.simplified(object.value()),
            },
            _ => self.less_common(object),
        }
    }

    #[inline(never)]
    fn less_common<'v>(&mut self, object: Classified<'v, 'py>) -> Result<View<'v>>
    where
        'a: 'v,
    {
        let value = object.value();
        let py = value.py();
        let made = match object.kind() {
            Kind::Int => return self.int(cast(value)?),
            Kind::Float => return Ok(View::float(cast::<PyFloat>(value)?.value())),
            Kind::Device => return Ok(View::device(cast::<DeviceId>(value)?.get().0)),
            Kind::Value => return Ok(cast::<Value>(value)?.get().view()),
            Kind::Function => return Ok(cast::<Callable>(value)?.get().target()?.function()),
            Kind::BindingContainer => return self.binding_container(object),
            Kind::Exchange => return self.exchanged_array(object),
            Kind::Str => Any::string(py, cast::<PyString>(value)?.to_str()?)?,
            Kind::Bytes => Any::bytes(py, cast::<PyBytes>(value)?.as_bytes())?,
            Kind::Sequence => self.nested(|this| this.sequence(value))?,
            Kind::Dict => self.nested(|this| this.dict(cast(value)?))?,
            Kind::Callback => callback::create(value)?,
            _ => return self.simplified(value),
        };
        self.temporaries.keep(made)
    }

    /// Runs `work` one level deeper, if the limit and the stack allow that.
    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Result<Any>) -> Result<Any> {
        if self.depth == MAX_DEPTH {
            let message = format!("an argument is nested more than {MAX_DEPTH} deep");
            return Err(PyRecursionError::new_err(message).into());
        }
        if stack::is_nearly_full(self.depth, STACK_ROOM) {
            let message = "an argument is nested too deep for this thread's stack";
            return Err(PyRecursionError::new_err(message).into());
        }
        self.depth += 1;
        let value = work(self);
        self.depth -= 1;
        value
    }

    /// Has the package's Python code turn a value into a simpler one, or refuse it.
    #[cold]
    fn simplified(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        let simpler = hooks::simplify(value.py(), value, self.purpose)?;
        let converted = self.nested(|this| this.convert(&simpler).map(Any::retain));
        interpreter::discard(simpler);
        self.temporaries.keep(converted?)
    }

    fn each<'v>(&mut self, items: &'v [Bound<'py, PyAny>]) -> Result<Vec<View<'v>>>
    where
        'a: 'v,
    {
        let mut views = Vec::new();
        views.try_reserve_exact(items.len()).map_err(error::no_memory)?;
        for item in items {
            views.push(self.convert(item)?);
        }
        Ok(views)
    }

    /// Works on a snapshot, since a conversion or another thread could change a list.
    fn sequence(&mut self, sequence: &Bound<'py, PyAny>) -> Result<Any> {
        let py = sequence.py();
        let snapshot =
            interpreter::call(&py.get_type::<PyTuple>(), std::slice::from_ref(sequence))?;
        let items = self.each(cast::<PyTuple>(&snapshot)?.as_slice())?;
        containers::new_array(py, &items)
    }

    fn dict(&mut self, dict: &Bound<'py, PyDict>) -> Result<Any> {
        let snapshot: Vec<_> = dict.copy()?.iter().flat_map(|(key, item)| [key, item]).collect();
        let keys_and_items = self.each(&snapshot)?;
        containers::new_map(dict.py(), &keys_and_items)
    }

    /// An array whose class has a DLPack exchange table.
    fn exchanged_array(&mut self, array: Classified<'_, 'py>) -> Result<View<'a>> {
        // Only the producer knows which of its streams has work on the array, so ask it if we can.
        let is_for_a_gpu = self.placement.gpu_block().is_some();
        if is_for_a_gpu && array.value().get_type().hasattr("__dlpack__")? {
            return self.framework_array_in_python(array);
        }
        match dlpack::from_exchange_table(array)? {
            Some(tensor) => self.framework_tensor(array, tensor),
            None => self.framework_array_in_python(array),
        }
    }

    /// Takes a tensor that was read directly from `array`, with no streams ordered so far.
    #[inline]
    fn framework_tensor(&mut self, array: Classified<'_, 'py>, tensor: Any) -> Result<View<'a>> {
        let view = self.temporaries.keep(tensor)?;
        if let Some(tensor) = view.as_tensor() {
            self.placement.note_framework(array, tensor.device);
            self.placement.wait_for_framework(array, tensor.device)?;
        }
        Ok(view)
    }

    /// The package's Python code converts the array, and orders the streams itself.
    #[cold]
    fn framework_array_in_python(&mut self, array: Classified<'_, 'py>) -> Result<View<'a>> {
        let view = self.simplified(array.value())?;
        if let Some(tensor) = view.as_tensor() {
            self.placement.note_framework(array, tensor.device);
        }
        Ok(view)
    }

    /// A container that came from a call with a framework's arrays counts as that framework's.
    fn binding_container<'v>(&mut self, container: Classified<'v, 'py>) -> Result<View<'v>>
    where
        'a: 'v,
    {
        let Some(view) = binding::object_of(container)? else {
            return self.simplified(container.value());
        };
        if container.exchange_table().is_some()
            && let Some(device) = containers::first_gpu(container.value().py(), view)?
        {
            self.placement.note_framework(container, device);
            self.placement.wait_for_framework(container, device)?;
        }
        Ok(view)
    }
}

#[inline]
fn cast<'v, 'py, T: PyTypeCheck>(value: &'v Bound<'py, PyAny>) -> PyResult<&'v Bound<'py, T>> {
    Ok(value.cast()?)
}

#[cold]
fn add_position(py: Python<'_>, raised: Raised, position: isize) -> Raised {
    let exception = interpreter::take_exception(py, raised);
    match hooks::add_position(py, exception, position) {
        Ok(exception) => interpreter::raise(exception),
        Err(raised) => raised,
    }
}

/// What one of the runtime's functions would get for `value`.
#[pyfunction]
pub fn convert(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = value.py();
    // A tensor's own methods come here, and reading an alias's shape must order no streams.
    if let Some(tensor) = binding::tensor::as_own(value) {
        return Ok(Value::retain(tensor));
    }
    let block = blocks::innermost(py)?;
    let block = block.as_ref().map(Bound::get);
    Converter::with(py, Purpose::Runtime, block, |converter| {
        Ok(Value::retain(converter.convert(value)?))
    })
}
