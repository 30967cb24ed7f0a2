//! Turns Python's values into the ABI's, for one call.

use crate::any::{Any, View, byte_array};
use crate::arrays::exchange::{self, Framework};
use crate::arrays::{numpy, torch};
use crate::error::{self, check, new_object, new_value};
use crate::function::Callable;
use crate::interpreter::{self, Raised, Result, owned};
use crate::kinds::{self, Entry, Kind};
use crate::thread::{Thread, environment_stream};
use crate::value::Value;
use crate::{binding, callback, hooks, stack};
use pyo3::exceptions::PyRecursionError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use smallvec::SmallVec;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use tenon_sys::*;

/// How deep lists and dicts may nest.
const MAX_DEPTH: u32 = 500;
/// Nesting up to this depth needs so little stack that it is not checked.
const UNCHECKED_DEPTH: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A call for which the first framework among the arguments chooses stream and allocator.
    Call,
    /// A call on a stream of this device.
    CallOn(DLDevice),
    /// A call of one of the runtime's own functions.
    Runtime,
    /// A callback's result, which may be any Python object.
    Result,
}

/// Converts values, and owns the objects that it makes for them.
pub struct Arguments<'a, 'py> {
    py: Python<'py>,
    thread: &'a Thread,
    purpose: Purpose,
    depth: u32,
    temporaries: ManuallyDrop<SmallVec<[TVMFFIObjectHandle; 16]>>,
    pub framework: Option<Framework<'py>>,
    /// The device of a tensor that the call's stream does not serve.
    pub stray_device: Option<DLDevice>,
}

impl Drop for Arguments<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        // Containers go before their items, whose references are then the last.
        for &object in self.temporaries.iter().rev() {
            // SAFETY: `keep` gave up a reference for each.
            self.thread.pool.release(self.py, unsafe { Any::from_object(object) });
        }
        // SAFETY: not used again.
        unsafe { ManuallyDrop::drop(&mut self.temporaries) }
    }
}

impl<'a, 'py> Arguments<'a, 'py> {
    #[inline]
    pub fn new(py: Python<'py>, thread: &'a Thread, purpose: Purpose) -> Self {
        let temporaries = ManuallyDrop::new(SmallVec::new());
        Self { py, thread, purpose, depth: 0, temporaries, framework: None, stray_device: None }
    }

    /// # Safety
    /// The view is used only while both `value` and `self` live.
    #[inline(always)]
    pub unsafe fn convert(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        let (object, class) = (value.as_ptr(), value.get_type_ptr());
        // SAFETY: the class is checked before each read.
        unsafe {
            if class == &raw mut ffi::PyLong_Type {
                self.int(value)
            } else if class == &raw mut ffi::PyFloat_Type {
                Ok(View::float(ffi::PyFloat_AS_DOUBLE(object)))
            } else if class == &raw mut ffi::PyBool_Type {
                Ok(View::bool(object == ffi::Py_True()))
            } else if value.is_none() {
                Ok(View::NONE)
            } else {
                let view = self.object(value, kinds::of(value)?)?;
                if let (Purpose::CallOn(device), Some(tensor)) = (self.purpose, view.as_tensor())
                    && tensor.device != device
                {
                    self.note_stray(tensor.device);
                }
                Ok(view)
            }
        }
    }

    /// # Safety
    /// As for `convert`, and `value` is an `int`.
    #[inline(always)]
    unsafe fn int(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        let mut overflow = 0;
        // SAFETY: by the caller's promise. For an `int` this cannot fail.
        let number = unsafe { ffi::PyLong_AsLongLongAndOverflow(value.as_ptr(), &mut overflow) };
        if overflow == 0 { Ok(View::int(number)) } else { self.simplified(value) }
    }

    /// # Safety
    /// As for `convert`, and `entry` is that of `value`'s class.
    #[inline(always)]
    unsafe fn object(&mut self, value: &Bound<'py, PyAny>, entry: Entry) -> Result<View<'a>> {
        // SAFETY: the kind says what `value` is an instance of.
        unsafe {
            match entry.kind() {
                Kind::NumPy => match numpy::read(value, &self.thread.pool)? {
                    Some(tensor) => self.keep(tensor),
                    None => self.simplified(value),
                },
                Kind::BindingObject => match binding::handle_of(value)? {
                    Some(object) => Ok(View::object(object.handle())),
                    None => self.simplified(value),
                },
                Kind::Torch => self.torch(value, entry.table()),
                _ => self.less_common(value, entry),
            }
        }
    }

    /// # Safety
    /// As for `object`.
    #[inline(never)]
    unsafe fn less_common(&mut self, value: &Bound<'py, PyAny>, entry: Entry) -> Result<View<'a>> {
        let (py, object) = (self.py, value.as_ptr());
        // SAFETY: the kind says what `value` is an instance of.
        unsafe {
            match entry.kind() {
                Kind::Int => self.int(value),
                Kind::Float => Ok(View::float(ffi::PyFloat_AS_DOUBLE(object))),
                Kind::Str => {
                    let mut size = 0;
                    let data = ffi::PyUnicode_AsUTF8AndSize(object, &mut size);
                    if data.is_null() {
                        return Err(Raised);
                    }
                    let text = TVMFFIByteArray { data, size: size as usize };
                    self.keep(new_value(py, |out| TVMFFIStringFromByteArray(&text, out))?)
                }
                Kind::Bytes => {
                    let bytes = byte_array(value.cast_unchecked::<PyBytes>().as_bytes());
                    self.keep(new_value(py, |out| TVMFFIBytesFromByteArray(&bytes, out))?)
                }
                Kind::Sequence => self.nested(|this| this.sequence(value)),
                Kind::Dict => self.nested(|this| this.dict(value)),
                Kind::Callback => self.keep(callback::create(value)?),
                Kind::Value => self.keep(Any::retain(value.cast_unchecked::<Value>().get().view())),
                Kind::Function => {
                    self.keep(Any::retain(value.cast_unchecked::<Callable>().get().function()?))
                }
                Kind::BindingContainer => self.container(value),
                Kind::Exchange => self.exchanged(value, entry.table()),
                _ => self.simplified(value),
            }
        }
    }

    #[inline]
    fn keep(&mut self, value: Any) -> Result<View<'a>> {
        if !value.view().handle().is_null() {
            if self.temporaries.len() == self.temporaries.capacity() {
                std::hint::cold_path();
                self.temporaries.try_reserve(1).map_err(error::no_memory)?;
            }
            self.temporaries.push(value.view().handle());
        }
        Ok(value.leak())
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Result<Any>) -> Result<View<'a>> {
        if self.depth == MAX_DEPTH {
            let message = format!("an argument is nested more than {MAX_DEPTH} deep");
            return Err(PyRecursionError::new_err(message).into());
        }
        if self.depth >= UNCHECKED_DEPTH && stack::is_nearly_full() {
            let message = "an argument is nested too deep for this thread's stack";
            return Err(PyRecursionError::new_err(message).into());
        }
        self.depth += 1;
        let value = work(self);
        self.depth -= 1;
        self.keep(value?)
    }

    /// Has the package's Python code turn a value into a simpler one, or refuse it.
    #[cold]
    fn simplified(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        let simpler = hooks::call(self.py, "simplify", (value, self.purpose == Purpose::Result))?;
        // SAFETY: the view is retained at once.
        let view = self.nested(|this| unsafe { this.convert(&simpler) }.map(Any::retain));
        interpreter::discard(simpler);
        view
    }

    /// # Safety
    /// The views are used only while both `items` and `self` live.
    unsafe fn each(&mut self, items: &[Bound<'py, PyAny>]) -> Result<Vec<View<'a>>> {
        let mut views = Vec::new();
        views.try_reserve_exact(items.len()).map_err(error::no_memory)?;
        for item in items {
            // SAFETY: by the caller's promise.
            views.push(unsafe { self.convert(item) }?);
        }
        Ok(views)
    }

    fn sequence(&mut self, sequence: &Bound<'py, PyAny>) -> Result<Any> {
        // SAFETY: a tuple is a snapshot, which no conversion or other thread can change.
        unsafe {
            let items = owned(self.py, ffi::PySequence_Tuple(sequence.as_ptr()))?;
            let views = self.each(items.cast_unchecked::<PyTuple>().as_slice())?;
            let (start, count) = (views.as_ptr().cast(), views.len() as i64);
            new_object(self.py, |out| TenonArrayCreate(start, count, out))
        }
    }

    /// # Safety
    /// `dict` is a `dict`.
    unsafe fn dict(&mut self, dict: &Bound<'py, PyAny>) -> Result<Any> {
        let py = self.py;
        // SAFETY: the copy is a snapshot, so it has as many keys as values.
        unsafe {
            let dict = owned(py, ffi::PyDict_Copy(dict.as_ptr()))?;
            let [keys, values] = [ffi::PyDict_Keys, ffi::PyDict_Values].map(|list| {
                owned(py, ffi::PyList_AsTuple(owned(py, list(dict.as_ptr()))?.as_ptr()))
            });
            let (keys, values) = (keys?, values?);
            let key_views = self.each(keys.cast_unchecked::<PyTuple>().as_slice())?;
            let views = self.each(values.cast_unchecked::<PyTuple>().as_slice())?;
            let (keys, values) = (key_views.as_ptr().cast(), views.as_ptr().cast());
            new_object(py, |out| TenonMapCreate(keys, values, views.len() as i64, out))
        }
    }

    /// # Safety
    /// `value` is a `torch.Tensor`, and `table` is its class's.
    #[inline]
    unsafe fn torch(
        &mut self,
        value: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
    ) -> Result<View<'a>> {
        // SAFETY: by the caller's promise.
        let direct = table.map(|table| unsafe { torch::read(value, table, &self.thread.pool) });
        let view = match direct.transpose()?.flatten() {
            Some(tensor) => self.keep(tensor)?,
            None => self.simplified(value)?,
        };
        view.as_tensor().inspect(|tensor| self.note_framework(value, table, tensor.device));
        Ok(view)
    }

    /// # Safety
    /// `table` is that of `value`'s class.
    unsafe fn exchanged(
        &mut self,
        value: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
    ) -> Result<View<'a>> {
        // SAFETY: by the caller's promise.
        let tensor = table.map(|table| unsafe { exchange::read(value, table) });
        let Some(tensor) = tensor.transpose()?.flatten() else { return self.simplified(value) };
        let device = tensor.view().as_tensor().map(|tensor| tensor.device);
        // The table does not order streams, and `__dlpack__` does.
        if let Purpose::CallOn(ours) = self.purpose
            && ours.device_type != device_type::CPU
            && device == Some(ours)
            && value.get_type().hasattr("__dlpack__")?
        {
            return self.simplified(value);
        }
        device.inspect(|&device| self.note_framework(value, table, device));
        self.keep(tensor)
    }

    /// A container that a call with a framework's arrays returned stands for that framework.
    ///
    /// # Safety
    /// As for `convert`, and `value` is one of the binding's containers.
    unsafe fn container(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        // SAFETY: by the caller's promise. The global is built in, and reads one argument.
        unsafe {
            let Some(view) = binding::handle_of(value)? else { return self.simplified(value) };
            if let (Purpose::Call, Some(table)) = (self.purpose, binding::exchange_of(value)?) {
                let (name, mut find) = (b"ffi.ContainerFindFirstNonCPUDevice", null_mut());
                check(self.py, TVMFFIFunctionGetGlobal(&byte_array(name), &mut find))?;
                let args = view.as_ptr().cast_mut();
                let device = new_value(self.py, |out| TVMFFIFunctionCall(find, args, 1, out));
                TVMFFIObjectDecRef(find);
                (device?.view().as_device())
                    .inspect(|&device| self.note_framework(value, Some(table), device));
            }
            Ok(View::object(view.handle()))
        }
    }

    /// Where nobody has chosen a stream, the framework's is the right one.
    #[inline]
    fn note_framework(
        &mut self,
        argument: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
        device: DLDevice,
    ) {
        let is_gpu = device.device_type != device_type::CPU;
        if self.purpose == Purpose::Call
            && self.framework.as_ref().is_none_or(|first| is_gpu && first.is_on_the_cpu())
            && environment_stream(device).is_null()
        {
            self.framework = Some(Framework { table, argument: argument.clone(), device });
        }
    }

    fn note_stray(&mut self, device: DLDevice) {
        use device_type::*;
        let is_host = matches!(device.device_type, CPU | CUDA_HOST | CUDA_MANAGED | ROCM_HOST);
        if !is_host && environment_stream(device).is_null() {
            self.stray_device.get_or_insert(device);
        }
    }

    /// Has the exception of a failed conversion name the argument's position.
    #[cold]
    pub fn blame(&self, position: isize, raised: Raised) -> Raised {
        let exception = interpreter::take_exception(self.py, raised);
        hooks::call(self.py, "blame", (exception, position)).map_or(Raised, interpreter::raise)
    }
}

/// What one of the runtime's functions would get for `value`.
#[pyfunction]
pub fn convert(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    Thread::with(|thread| {
        let mut arguments = Arguments::new(value.py(), thread, Purpose::Runtime);
        // SAFETY: the view is retained at once.
        Ok(Value::new(Any::retain(unsafe { arguments.convert(value) }?)))
    })
}
