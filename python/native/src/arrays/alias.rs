//! Aliases: the tensors that `tenon.from_dlpack` makes of a framework's arrays.
//!
//! A use of an alias must follow its framework's stream, and PyTorch must learn of a write. Aliases
//! are found by address range, so that their views and containers count too.
#![forbid(unsafe_code)]

use super::wrapped;
use crate::any::TensorRef;
use crate::device::is_cpu;
use crate::framework::Framework;
use crate::interpreter::{self, Result};
use crate::value::{Value, require_tensor};
use crate::{arguments, binding, containers, kinds};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tenon_sys::DLDevice;

/// Sorts aliases by their first byte.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    start: u64,
    /// Tells apart the aliases that have one start.
    serial: u64,
}

struct Alias {
    end: u64,
    device: DLDevice,
    array: Py<PyAny>,
}

struct Registry {
    aliases: BTreeMap<Key, Alias>,
    /// No alias has spanned more bytes than this, which bounds a search.
    longest: u64,
    next_serial: u64,
}

/// It is locked only with the interpreter attached, and never while Python code runs, so `os.fork`
/// cannot find it locked.
static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { aliases: BTreeMap::new(), longest: 0, next_serial: 0 });

/// How many aliases exist, so that other programs never search. Relaxed: a thread needs to count
/// only the aliases that it made or was handed.
static ON_THE_CPU: AtomicUsize = AtomicUsize::new(0);
static ON_GPUS: AtomicUsize = AtomicUsize::new(0);

fn count_for(device: DLDevice) -> &'static AtomicUsize {
    if is_cpu(device) { &ON_THE_CPU } else { &ON_GPUS }
}

#[inline]
pub fn any_on_a_gpu() -> bool {
    ON_GPUS.load(Relaxed) != 0
}

fn registry(_attached: Python<'_>) -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    /// The arrays whose aliases cover all of a tensor's memory, the nearest first.
    fn arrays_under(&self, tensor: TensorRef<'_>) -> impl Iterator<Item = &Py<PyAny>> {
        let device = tensor.device;
        let bytes = tensor.byte_range();
        let last = Key { start: bytes.start, serial: u64::MAX };
        let earliest_start = bytes.end.saturating_sub(self.longest);
        let earlier = self.aliases.range(..=last).rev();
        earlier
            .take_while(move |(key, _)| key.start >= earliest_start)
            .filter(move |(_, alias)| alias.device == device && alias.end >= bytes.end)
            .map(|(_, alias)| &alias.array)
    }
}

/// Keeps an alias in the registry until it is dropped, on any thread.
struct Registration(Key);

impl Registration {
    fn new(tensor: TensorRef<'_>, array: &Bound<'_, PyAny>) -> Self {
        let bytes = tensor.byte_range();
        let alias = Alias { end: bytes.end, device: tensor.device, array: array.clone().unbind() };
        count_for(tensor.device).fetch_add(1, Relaxed);
        let mut registry = registry(array.py());
        let key = Key { start: bytes.start, serial: registry.next_serial };
        registry.next_serial += 1;
        registry.longest = registry.longest.max(bytes.end - bytes.start);
        registry.aliases.insert(key, alias);
        Self(key)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        interpreter::attach(|py| {
            let removed = registry(py).aliases.remove(&self.0);
            if let Some(alias) = removed {
                count_for(alias.device).fetch_sub(1, Relaxed);
                interpreter::discard(alias.array.into_bound(py));
            }
        });
    }
}

/// The array of which a tensor is an alias, unless it is on the CPU.
pub fn gpu_array_under<'py>(py: Python<'py>, tensor: TensorRef<'_>) -> Option<Bound<'py, PyAny>> {
    if is_cpu(tensor.device) {
        return None;
    }
    let registry = registry(py);
    let array = registry.arrays_under(tensor).next()?;
    Some(array.bind(py).clone())
}

/// A tensor like `tensor`, which was made from `array`, that is registered as its alias.
/// `array` is `None` for a producer that works on the default stream.
#[pyfunction]
pub fn alias(tensor: &Value, array: &Bound<'_, PyAny>) -> PyResult<Value> {
    let registration = Registration::new(require_tensor(tensor.view())?, array);
    let alias = wrapped::with_guard(array.py(), tensor.view(), registration)?;
    Ok(Value::new(alias))
}

/// The arrays of which one of the binding's tensors, or the tensors in its container, are aliases.
#[pyfunction]
pub fn aliased_arrays<'py>(value: &Bound<'py, PyAny>) -> Result<Vec<Bound<'py, PyAny>>> {
    let py = value.py();
    let mut arrays = Vec::new();
    if ON_THE_CPU.load(Relaxed) == 0 && !any_on_a_gpu() {
        return Ok(arrays);
    }
    let mut collect = |value| {
        containers::for_each_tensor(py, value, |tensor| {
            if let Some(tensor) = tensor.as_tensor().filter(|it| !it.byte_range().is_empty()) {
                let registry = registry(py);
                arrays.extend(registry.arrays_under(tensor).map(|array| array.bind(py).clone()));
            }
            Ok(())
        })
    };
    // A `Value` would release the interpreter lock as it is dropped, so a tensor avoids one.
    let converted;
    match binding::tensor::as_own(value) {
        Some(tensor) => collect(tensor)?,
        None => {
            converted = arguments::convert(value)?;
            collect(converted.view())?;
        }
    }
    Ok(arrays)
}

/// If a tensor is an alias on a GPU, the current stream of its framework there.
#[pyfunction]
pub fn aliased_stream(py: Python<'_>, tensor: &Value) -> PyResult<Option<usize>> {
    let tensor = require_tensor(tensor.view())?;
    let Some(array) = gpu_array_under(py, tensor) else { return Ok(None) };
    let framework = Framework::of(kinds::of(&array)?, tensor.device);
    Ok(Some(framework.current_stream(tensor.device)? as usize))
}
