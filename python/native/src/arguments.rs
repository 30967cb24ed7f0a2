//! Turns Python's values into the ABI's, for one call.

use crate::any::{Any, View, byte_array};
use crate::arrays::exchange::{self, Framework};
use crate::arrays::{numpy, torch};
use crate::blocks::{self, Block};
use crate::error::{self, new_value};
use crate::function::Callable;
use crate::interpreter::{self, Raised, Result, owned};
use crate::kinds::{self, CachedKind, Kind};
use crate::thread::Thread;
use crate::value::Value;
use crate::{binding, callback, containers, environment, globals, hooks, stack};
use pyo3::exceptions::PyRecursionError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use smallvec::SmallVec;
use std::mem::ManuallyDrop;
use tenon_sys::*;

/// How deep lists and dicts may nest.
const MAX_DEPTH: u32 = 500;
/// Stack for one more level, the Python code that it may call, and raising an exception.
const STACK_ROOM: usize = 48 << 10;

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

/// Converts values, and owns the objects that it makes for them.
pub struct Arguments<'a, 'py> {
    py: Python<'py>,
    thread: &'a Thread,
    purpose: Purpose,
    /// The stream that the values are for, if one has been chosen.
    block: Option<&'a Block>,
    /// The framework's stream for which that one has waited already.
    followed: Option<usize>,
    depth: u32,
    temporaries: ManuallyDrop<SmallVec<[TVMFFIObjectHandle; 16]>>,
    /// The first framework among the values. One with an array on a GPU comes before the others.
    pub framework: Option<Framework<'py>>,
    /// The device of a tensor that the call's stream does not serve.
    pub stray_device: Option<DLDevice>,
    /// Whether a value may have stream-ordered memory. A framework orders its own arrays.
    pub may_need_order: bool,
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
    pub fn new(
        py: Python<'py>,
        thread: &'a Thread,
        purpose: Purpose,
        block: Option<&'a Block>,
    ) -> Self {
        let temporaries = ManuallyDrop::new(SmallVec::new());
        Self {
            py,
            thread,
            purpose,
            block,
            followed: None,
            depth: 0,
            temporaries,
            framework: None,
            stray_device: None,
            may_need_order: false,
        }
    }

    /// # Safety
    /// The view is used only while both `value` and `self` live.
    #[inline(always)]
    pub unsafe fn convert(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        let object = value.as_ptr();
        let class = value.get_type_ptr();
        // SAFETY: the class is checked before each read.
        unsafe {
            if let Some(tensor) = binding::own_tensor(value) {
                self.note_device(Kind::BindingObject, tensor);
                Ok(View::object(tensor.handle()))
            } else if class == &raw mut ffi::PyLong_Type {
                self.int(value)
            } else if class == &raw mut ffi::PyFloat_Type {
                Ok(View::float(ffi::PyFloat_AS_DOUBLE(object)))
            } else if class == &raw mut ffi::PyBool_Type {
                Ok(View::bool(object == ffi::Py_True()))
            } else if value.is_none() {
                Ok(View::NONE)
            } else {
                let entry = kinds::of(value)?;
                let view = self.object(value, entry)?;
                self.note_device(entry.kind(), view);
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
    unsafe fn object(&mut self, value: &Bound<'py, PyAny>, entry: CachedKind) -> Result<View<'a>> {
        // SAFETY: the kind says what `value` is an instance of.
        unsafe {
            match entry.kind() {
                Kind::Numpy => match numpy::read(value, &self.thread.pool)? {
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
    unsafe fn less_common(
        &mut self,
        value: &Bound<'py, PyAny>,
        entry: CachedKind,
    ) -> Result<View<'a>> {
        let py = self.py;
        let object = value.as_ptr();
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
                Kind::Dict => self.nested(|this| this.dict(value.cast_unchecked())),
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
        if stack::is_nearly_full(self.depth, STACK_ROOM) {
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
        let simpler = hooks::simplify(self.py, value, self.purpose)?;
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
            // SAFETY: the view is used only while `items` and `self` live, as this function
            // requires.
            views.push(unsafe { self.convert(item) }?);
        }
        Ok(views)
    }

    fn sequence(&mut self, sequence: &Bound<'py, PyAny>) -> Result<Any> {
        // SAFETY: a tuple is a snapshot, which no conversion or other thread can change.
        unsafe {
            let items = owned(self.py, ffi::PySequence_Tuple(sequence.as_ptr()))?;
            let views = self.each(items.cast_unchecked::<PyTuple>().as_slice())?;
            containers::new_array(self.py, &views)
        }
    }

    fn dict(&mut self, dict: &Bound<'py, PyDict>) -> Result<Any> {
        let pairs: Vec<_> = dict.copy()?.iter().flat_map(<[_; 2]>::from).collect();
        // SAFETY: `pairs` outlives the views.
        let views = unsafe { self.each(&pairs) }?;
        containers::new_map(self.py, &views)
    }

    /// # Safety
    /// `value` is a `torch.Tensor`, and `table` is its class's.
    #[inline]
    unsafe fn torch(
        &mut self,
        value: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
    ) -> Result<View<'a>> {
        // SAFETY: `value` and `table` are as that function needs.
        match unsafe { torch::read(value, table, &self.thread.pool) }? {
            Some(tensor) => self.read_directly(tensor, value, table),
            None => self.read_in_python(value, table),
        }
    }

    /// # Safety
    /// `table` is that of `value`'s class.
    unsafe fn exchanged(
        &mut self,
        value: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
    ) -> Result<View<'a>> {
        // Only the producer knows which of its streams has work on the array, so ask it if we can.
        if self.block.is_some_and(Block::is_on_a_gpu) && value.get_type().hasattr("__dlpack__")? {
            return self.read_in_python(value, table);
        }
        // SAFETY: `table` is that of `value`'s class.
        let tensor = table.map(|table| unsafe { exchange::read(value, table) });
        match tensor.transpose()?.flatten() {
            Some(tensor) => self.read_directly(tensor, value, table),
            None => self.read_in_python(value, table),
        }
    }

    /// Takes a tensor of a framework's array, whose reading has ordered no streams.
    #[inline]
    fn read_directly(
        &mut self,
        tensor: Any,
        array: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
    ) -> Result<View<'a>> {
        let view = self.keep(tensor)?;
        if let Some(tensor) = view.as_tensor() {
            self.note_framework(array, table, tensor.device);
            self.follow_framework(array, table, tensor.device)?;
        }
        Ok(view)
    }

    /// The package's Python code converts a framework's array, and orders the streams itself.
    #[cold]
    fn read_in_python(
        &mut self,
        array: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
    ) -> Result<View<'a>> {
        let view = self.simplified(array)?;
        if let Some(tensor) = view.as_tensor() {
            self.note_framework(array, table, tensor.device);
        }
        Ok(view)
    }

    /// A container that a call with a framework's arrays returned stands for that framework.
    ///
    /// # Safety
    /// As for `convert`, and `value` is one of the binding's containers.
    unsafe fn container(&mut self, value: &Bound<'py, PyAny>) -> Result<View<'a>> {
        // SAFETY: `value` is a container, and keeps its object.
        let (view, table) = unsafe {
            let Some(view) = binding::handle_of(value)? else { return self.simplified(value) };
            (View::object(view.handle()), binding::exchange_of(value)?)
        };
        if table.is_some()
            && let Some(device) = containers::first_gpu(self.py, view)?
        {
            self.note_framework(value, table, device);
            self.follow_framework(value, table, device)?;
        }
        Ok(view)
    }

    #[inline]
    fn note_framework(
        &mut self,
        argument: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
        device: DLDevice,
    ) {
        let is_gpu = device.device_type != device_type::CPU;
        if self.framework.as_ref().is_none_or(|first| is_gpu && first.is_on_the_cpu()) {
            self.framework = Some(Framework { table, argument: argument.clone(), device });
        }
    }

    /// Has the chosen stream wait for the work that an array's framework has queued.
    #[inline]
    fn follow_framework(
        &mut self,
        argument: &Bound<'py, PyAny>,
        table: Option<&'static DLPackExchangeAPI>,
        device: DLDevice,
    ) -> Result<()> {
        let Some(block) = self.block.filter(|it| it.is_on_a_gpu() && it.serves(device)) else {
            return Ok(());
        };
        let framework = Framework { table, argument: argument.clone(), device };
        let theirs = framework.current_stream(device)? as usize;
        if theirs != block.native && self.followed.replace(theirs) != Some(theirs) {
            globals::STREAM_WAIT_NATIVE.call(self.py, &[block.stream(), View::pointer(theirs)])?;
        }
        Ok(())
    }

    /// Notes what a container, or a tensor that is not the CPU's, means for the call.
    #[inline(always)]
    fn note_device(&mut self, kind: Kind, value: View<'_>) {
        let Some(&DLTensor { device, .. }) = value.as_tensor() else {
            self.may_need_order |= containers::is_container(value);
            return;
        };
        if device.device_type == device_type::CPU {
            return;
        }
        self.may_need_order |= kind != Kind::Torch;
        if let Some(block) = self.block
            && !block.serves(device)
            && !device_type::is_host_accessible(device.device_type)
            && environment::stream(device).is_null()
        {
            self.stray_device.get_or_insert(device);
        }
    }

    /// Has the exception of a failed conversion name the argument's position.
    #[cold]
    pub fn blame(&self, position: isize, raised: Raised) -> Raised {
        let exception = interpreter::take_exception(self.py, raised);
        hooks::blame(self.py, exception, position).map_or(Raised, interpreter::raise)
    }
}

/// What one of the runtime's functions would get for `value`.
#[pyfunction]
pub fn convert(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    let block = blocks::innermost(value.py())?;
    let block = block.as_ref().map(Bound::get);
    Thread::with(|thread| {
        let mut arguments = Arguments::new(value.py(), thread, Purpose::Runtime, block);
        // SAFETY: the view is retained at once.
        Ok(Value::retain(unsafe { arguments.convert(value) }?))
    })
}
