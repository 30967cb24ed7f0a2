//! The usual call of an operator. The package's `_op` makes each plan, and takes every other call.
#![forbid(unsafe_code)]

mod key;

use crate::interpreter::{self, Result};
use crate::value::Value;
use crate::{autograd, blocks, call};
pub use key::layout_key;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

/// How to run a call whose arguments have one layout. Positions count the arguments, and then the
/// arrays that it allocates.
#[pyclass(frozen, module = "tenon._native")]
pub struct Plan {
    function: Py<Value>,
    /// A bit for each of the function's parameters that it writes in place.
    written: u64,
    allocations: Vec<Allocation>,
    /// The position of each of the function's parameters.
    order: Vec<usize>,
    /// The position of each of the operator's results.
    results: Vec<usize>,
}

/// `_op.eager.Allocation`: how one array is made.
#[derive(FromPyObject)]
struct Allocation {
    allocate: Py<PyAny>,
    /// The position of the argument that `allocate` is given. With none, it is given `None`.
    model: usize,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        function: Py<Value>,
        written: u64,
        allocations: Vec<Allocation>,
        order: Vec<usize>,
        results: Vec<usize>,
    ) -> Self {
        Self { function, written, allocations, order, results }
    }

    /// Gives None, the one result, or a tuple of them.
    fn run<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let py = args.py();
        let args = args.as_slice();
        let mut arrays = SmallVec::<[Bound<'py, PyAny>; 4]>::new();
        let none = py.None().into_bound(py);
        for Allocation { allocate, model } in &self.allocations {
            let model = args.get(*model).unwrap_or(&none);
            arrays.push(interpreter::call(allocate.bind(py), std::slice::from_ref(model))?);
        }
        let at = |&position: &usize| match args.get(position) {
            Some(argument) => argument,
            None => &arrays[position - args.len()],
        };
        let ordered: SmallVec<[_; 16]> = self.order.iter().map(at).cloned().collect();
        call::kernel(py, self.function.get().view(), &ordered)?;
        autograd::note_writes(&ordered, self.written)?;
        Ok(match &self.results[..] {
            [] => none,
            [only] => at(only).clone(),
            several => PyTuple::new(py, several.iter().map(at))?.into_any(),
        })
    }
}

/// `_op.pytorch._Guards`: the functions that a framework is asked before each call.
#[derive(FromPyObject)]
struct Guards {
    /// Each says whether a mode is on, under which no plan may run.
    modes: Vec<Py<PyAny>>,
    is_grad_enabled: Py<PyAny>,
    /// Takes the call's arguments.
    any_requires_grad: Py<PyAny>,
    /// Takes over a call that needs gradients, given the tuple of arguments.
    record: Py<PyAny>,
}

fn ask<'py>(py: Python<'py>, predicate: &Py<PyAny>, args: &[Bound<'py, PyAny>]) -> Result<bool> {
    Ok(interpreter::call(predicate.bind(py), args)?.is_truthy()?)
}

impl Guards {
    fn is_any_mode_on(&self, py: Python<'_>) -> Result<bool> {
        for mode in &self.modes {
            if ask(py, mode, &[])? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn needs_gradients(&self, args: &Bound<'_, PyTuple>) -> Result<bool> {
        let py = args.py();
        Ok(ask(py, &self.any_requires_grad, args.as_slice())?
            && ask(py, &self.is_grad_enabled, &[])?)
    }
}

/// Runs the calls whose arguments have these classes, and whose layout has a plan already.
#[pyclass(frozen, module = "tenon._native")]
pub struct Shortcut {
    classes: Vec<Py<PyType>>,
    /// By `layout_key`, whose other parameters follow.
    plans: Py<PyDict>,
    sizes: u64,
    alignment: u64,
    guards: Option<Guards>,
}

#[pymethods]
impl Shortcut {
    #[new]
    fn new(
        classes: Vec<Py<PyType>>,
        plans: Py<PyDict>,
        sizes: u64,
        alignment: u64,
        guards: Option<Guards>,
    ) -> Self {
        Self { classes, plans, sizes, alignment, guards }
    }

    /// These lead to the operator's `backward`, which may lead back to the operator.
    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.plans)?;
        visit.call(self.guards.as_ref().map(|guards| &guards.record))
    }

    /// Gives `NotImplemented` for any other call, having done nothing.
    fn run<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let py = args.py();
        let declined = || Ok(py.NotImplemented().into_bound(py));
        let classes = args.as_slice().iter().map(|arg| arg.get_type_ptr().cast());
        if !classes.eq(self.classes.iter().map(Py::as_ptr)) {
            return declined();
        }
        if let Some(guards) = &self.guards {
            // In a block, the framework's stream must then be made to wait for the block's.
            if blocks::innermost(py)?.is_some() || guards.is_any_mode_on(py)? {
                return declined();
            }
            if guards.needs_gradients(args)? {
                let args = std::slice::from_ref(args.as_any());
                return Ok(interpreter::call(guards.record.bind(py), args)?);
            }
        }
        let key = match layout_key(args, self.sizes, self.alignment) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) => return declined(),
            key => key?,
        };
        let plan = self.plans.bind(py).get_item(key)?;
        match plan.as_ref().and_then(|plan| plan.cast::<Plan>().ok()) {
            Some(plan) => plan.get().run(args),
            None => declined(),
        }
    }
}
