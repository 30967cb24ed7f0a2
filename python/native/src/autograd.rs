//! Tells PyTorch of writes to its tensors, so that a backward pass refuses stale saved values.
#![forbid(unsafe_code)]

use crate::arrays::alias;
use crate::interpreter::{self, Result};
use crate::kinds::{self, Kind};
use crate::{blocks, hooks};
use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tenon_sys::TenonAccess;

/// Before a direct call, refuses a write that autograd would have to differentiate. Gives the bits
/// of `written` that `note_writes` may have work for, so that it does not look at the rest again.
#[inline(always)]
pub fn check_writes(args: &[Bound<'_, PyAny>], mut written: u64) -> Result<u64> {
    let mut to_note = 0;
    while written != 0
        && let position = written.trailing_zeros() as usize
        && let Some(argument) = args.get(position)
    {
        match kinds::of(argument)?.kind() {
            Kind::Torch => {
                hooks::torch_check_write(argument.py(), argument, position)?;
                to_note |= 1 << position;
            }
            Kind::Sequence | Kind::Dict | Kind::BindingObject | Kind::BindingContainer => {
                to_note |= 1 << position;
            }
            _ => {}
        }
        written &= written - 1;
    }
    Ok(to_note)
}

/// Notes each argument whose position has a bit in `written`.
#[inline(always)]
pub fn note_writes(args: &[Bound<'_, PyAny>], mut written: u64) -> Result<()> {
    while written != 0
        && let Some(argument) = args.get(written.trailing_zeros() as usize)
    {
        note_write(argument)?;
        written &= written - 1;
    }
    Ok(())
}

/// A staged call writes what its `access` says, or else its signature, or else every argument.
pub fn note_staged_writes(
    args: &[Bound<'_, PyAny>],
    access: Option<&[u8]>,
    written: Option<u64>,
) -> Result<()> {
    match (access, written) {
        (Some(access), _) => {
            for (argument, mode) in args.iter().zip(access) {
                if mode & TenonAccess::kTenonAccessWrite as u8 != 0 {
                    note_write(argument)?;
                }
            }
            Ok(())
        }
        (None, Some(written)) => note_writes(args, written),
        (None, None) => args.iter().try_for_each(note_write),
    }
}

/// Does nothing unless `argument` is, holds or aliases a PyTorch tensor.
fn note_write(argument: &Bound<'_, PyAny>) -> Result<()> {
    match kinds::of(argument)?.kind() {
        // With no block there is no capture, which would have to remember the tensor too.
        Kind::Torch if !blocks::any_exist() => increment_version(argument)?,
        Kind::Torch | Kind::Sequence | Kind::Dict => {
            hooks::torch_note_write(argument.py(), argument)?;
        }
        Kind::BindingObject | Kind::BindingContainer => {
            for tensor in alias::aliased_arrays(argument)? {
                note_write(&tensor)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn increment_version(tensor: &Bound<'_, PyAny>) -> Result<()> {
    static INCREMENT: OnceBox<Py<PyAny>> = OnceBox::new();
    let py = tensor.py();
    let increment =
        INCREMENT.get_or_try_init(|| hooks::torch_version_incrementer(py).map(Box::new))?;
    let tensors = PyTuple::new(py, [tensor])?;
    interpreter::call(increment.bind(py), &[tensors.into_any()])?;
    Ok(())
}
