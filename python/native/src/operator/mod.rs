//! The usual call of an operator. The package's `_op` makes each plan, and takes every other call.

mod key;

use crate::value::Value;
use crate::{blocks, call};
pub use key::layout_key;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use smallvec::SmallVec;

/// How to run a call whose arguments have one layout. Positions count the arguments, and then the
/// arrays that it allocates.
#[pyclass(frozen, module = "tenon._native")]
pub struct Plan {
    function: Py<Value>,
    /// A bit for each of the function's parameters that it writes in place.
    written: u64,
    /// What makes each array, and the position of the model that it is given.
    allocations: Vec<(Py<PyAny>, usize)>,
    /// The position of each of the function's parameters.
    order: Vec<usize>,
    results: Vec<usize>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        function: Py<Value>,
        written: u64,
        allocations: Vec<(Py<PyAny>, usize)>,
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
        for (allocate, model) in &self.allocations {
            arrays.push(allocate.bind(py).call1((args.get(*model),))?);
        }
        let at = |&position: &usize| {
            args.get(position).unwrap_or_else(|| &arrays[position - args.len()])
        };
        let ordered: SmallVec<[_; 16]> = self.order.iter().map(at).cloned().collect();
        call::kernel(py, self.function.get().view(), &ordered)?;
        call::note_writes(&ordered, self.written)?;
        Ok(match &self.results[..] {
            [] => py.None().into_bound(py),
            [only] => at(only).clone(),
            several => PyTuple::new(py, several.iter().map(at))?.into_any(),
        })
    }
}

/// What a framework needs to be asked before each call.
#[derive(FromPyObject)]
struct Guards {
    /// Each says whether a mode is on, under which no plan may run.
    modes: Vec<Py<PyAny>>,
    is_grad_enabled: Py<PyAny>,
    /// It takes the arguments.
    any_requires_grad: Py<PyAny>,
    /// It takes over a call that needs gradients, given the tuple of arguments.
    record: Py<PyAny>,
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

    /// Gives `NotImplemented` for any other call, having done nothing.
    fn run<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let py = args.py();
        let declined = || Ok(py.NotImplemented().into_bound(py));
        let classes = args.as_slice().iter().map(|arg| arg.get_type_ptr().cast());
        if !classes.eq(self.classes.iter().map(Py::as_ptr)) {
            return declined();
        }
        if let Some(guards) = &self.guards {
            // The framework's stream must then wait for the one that was chosen.
            if blocks::innermost(py)?.is_some() {
                return declined();
            }
            for mode in &guards.modes {
                if mode.bind(py).call0()?.is_truthy()? {
                    return declined();
                }
            }
            if guards.any_requires_grad.bind(py).call1(args)?.is_truthy()?
                && guards.is_grad_enabled.bind(py).call0()?.is_truthy()?
            {
                return guards.record.bind(py).call1((args,));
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
