//! What comes before and after each piece of work: admitting it, and keeping what it uses.
#![forbid(unsafe_code)]

use super::object::Stream;
use crate::abi::DLTensor;
use crate::device::captures;
use crate::device::command::Command;
use crate::device::hal::{CaptureStatus, Memory};
use crate::device::lease::{Loan, OrderedLoan};
use crate::device::registry::Entry;
use crate::device::track::{Pass, Phase};
use crate::error::{Error, Result};
use crate::object::{Obj, Object};
use crate::tensor::TensorObj;
use crate::value::AnyView;

/// What becomes of work that is given to a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// It runs, unless the host is capturing the stream.
    Live,
    /// The driver records it.
    Captured,
    /// Tenon records it, for a synchronous device.
    Recording,
}

/// Permission to queue work. The stream stays in this mode while the ticket lives.
pub(crate) struct Ticket<'a> {
    pub(crate) mode: Mode,
    _pass: Option<Pass<'a>>,
}

#[inline(always)]
pub(crate) fn tensors_among<'a>(
    args: &'a [AnyView<'_>],
) -> impl Iterator<Item = &'a Object> + Clone {
    args.iter().filter_map(|arg| arg.downcast::<DLTensor>()).map(Obj::as_object)
}

/// The object as a tensor, if its memory is stream-ordered or was allocated by a call.
#[inline(always)]
fn leased(object: &Object) -> Option<&TensorObj> {
    object.downcast::<DLTensor>().filter(|tensor| tensor.storage().is_some())
}

/// Whether a kernel can write it, and the host can read it.
#[cold]
fn is_shared_output(tensor: &TensorObj) -> bool {
    let memory = Entry::of_memory(tensor.device.device_type).map(|(_, memory)| memory);
    matches!(memory, Some(Memory::Pinned | Memory::Managed)) && !tensor.is_read_only()
}

#[cold]
pub(super) fn lost() -> Error {
    Error::runtime("the driver lost this stream when a capture on it failed; create another")
}

#[cold]
pub(crate) fn during_capture(what: &str) -> Error {
    Error::runtime(format!("cannot {what} during a capture"))
}

impl Stream {
    /// Whether this thread may give it work now, and what becomes of that.
    #[inline(always)]
    pub(in crate::device) fn admit(&self) -> Result<Ticket<'_>> {
        self.device.runtime().require_alive()?;
        self.admit_live().map_or_else(|| self.admit_to_capture(), Ok)
    }

    #[inline(always)]
    fn admit_live(&self) -> Option<Ticket<'_>> {
        let gate = &self.inner.gate;
        // Synchronous work needs no pass: a capture that begins meanwhile cannot record it.
        if self.inner.is_synchronous() {
            return (gate.phase() == Phase::Live)
                .then_some(Ticket { mode: Mode::Live, _pass: None });
        }
        gate.enter().map(|pass| Ticket { mode: Mode::Live, _pass: Some(pass) })
    }

    #[cold]
    fn admit_to_capture(&self) -> Result<Ticket<'_>> {
        let mode = if self.inner.is_synchronous() { Mode::Recording } else { Mode::Captured };
        match captures::with_own(&self.queue, |capture, _| capture.first_error.clone()) {
            Ok(None) => Ok(Ticket { mode, _pass: None }),
            Ok(Some(error)) => Err(error.into()),
            Err(other_thread) => {
                captures::abandon_orphans();
                self.admit_live().ok_or_else(|| if self.is_lost() { lost() } else { other_thread })
            }
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.inner.gate.phase() == Phase::Lost
    }

    /// Refuses what Tenon's own capture cannot record. `what` is a verb and its object.
    #[inline(always)]
    pub(in crate::device) fn admit_outside_capture(&self, what: &str) -> Result<Ticket<'_>> {
        let ticket = self.admit()?;
        if ticket.mode == Mode::Live { Ok(ticket) } else { Err(during_capture(what)) }
    }

    /// As `admit_outside_capture`, and during the host's own capture too.
    pub(in crate::device) fn admit_outside_any_capture(&self, what: &str) -> Result<Ticket<'_>> {
        let ticket = self.admit_outside_capture(what)?;
        if self.inner.is_captured()? { Err(during_capture(what)) } else { Ok(ticket) }
    }

    /// Orders the stream after other streams' work on the stream-ordered tensors among `objects`.
    /// For captured work, each launch does that.
    #[inline(always)]
    pub(in crate::device) fn acquire<'a>(
        &self,
        ticket: &Ticket,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Result<()> {
        if ticket.mode == Mode::Live {
            for tensor in objects.into_iter().filter_map(Object::downcast::<DLTensor>) {
                self.acquire_tensor(tensor)?;
            }
        }
        Ok(())
    }

    /// As `acquire`, for live work. True if the tensor's memory was already in this stream's order.
    #[inline(always)]
    pub(super) fn acquire_tensor(&self, tensor: &TensorObj) -> Result<bool> {
        match OrderedLoan::of(tensor) {
            Some(loan) if loan.is_kept_by_order(&self.queue) => Ok(true),
            Some(loan) => self.take_over(tensor, loan).map(|()| false),
            None => Ok(false),
        }
    }

    #[cold]
    fn take_over(&self, tensor: &TensorObj, loan: &OrderedLoan) -> Result<()> {
        loan.order_before(&self.queue)?;
        // Another device's stream must hold it from now on, even if the work is then refused.
        if !self.inner.is_synchronous() && !loan.is_kept_by_order(&self.queue) {
            self.queue.hold(tensor.as_object());
        }
        Ok(())
    }

    /// Whether a tensor's block cannot be reused before this stream's work so far is done.
    #[inline]
    fn is_kept_by_order(&self, tensor: &TensorObj) -> bool {
        match OrderedLoan::of(tensor) {
            Some(loan) => loan.is_kept_by_order(&self.queue),
            None => Loan::maker_of(tensor)
                .is_some_and(|call| call.stream == self.inner.id && call.is_current()),
        }
    }

    /// Keeps `objects` alive for work that has just been queued, and returns its `result`. They are
    /// kept after a failure too, since a part of the work may have been queued.
    #[inline(always)]
    pub(in crate::device) fn keep<'a, T>(
        &self,
        ticket: Ticket,
        objects: impl IntoIterator<Item = &'a Object>,
        result: Result<T>,
    ) -> Result<T> {
        let mode = ticket.mode;
        drop(ticket);
        if mode != Mode::Live {
            return self.keep_in_capture(&mut objects.into_iter(), result);
        }
        self.hold_all(objects);
        result
    }

    /// As `keep`, for live work. The ticket must be dropped first: see `Recent`.
    #[inline(always)]
    pub(super) fn hold_all<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        if !self.inner.is_synchronous() && self.device.runtime().is_alive() {
            for object in objects {
                if !leased(object).is_some_and(|tensor| self.is_kept_by_order(tensor)) {
                    self.queue.hold(object);
                }
            }
        }
    }

    /// Whether a tensor's device is of another type than the stream's, under either of its names.
    #[inline(always)]
    pub(super) fn is_of_other_type(&self, tensor: &TensorObj) -> bool {
        let device_type = tensor.device.device_type;
        device_type != self.device.id.device_type
            && self.queue.alias.is_none_or(|alias| device_type != alias.device_type)
    }

    /// Called after a function or a kernel, which may write any argument that it can reach.
    #[inline]
    pub(in crate::device) fn note_arguments<'a>(
        &self,
        ticket: &Ticket,
        objects: impl Iterator<Item = &'a Object>,
    ) {
        let mut tensors = objects.filter_map(Object::downcast::<DLTensor>);
        if tensors.any(|tensor| self.is_of_other_type(tensor) && is_shared_output(tensor)) {
            self.note_write_to_host(ticket);
        }
    }

    /// Notes that work which has just been queued may write memory that the host reads.
    pub(in crate::device) fn note_write_to_host(&self, ticket: &Ticket) {
        if ticket.mode == Mode::Captured {
            let _ = captures::with_own(&self.queue, |capture, _| capture.writes_host = true);
        } else {
            self.queue.note_write_to_host();
        }
    }

    /// Gives `objects` to the capture, and remembers the error if it has invalidated the capture.
    #[cold]
    fn keep_in_capture<T>(
        &self,
        objects: &mut dyn Iterator<Item = &Object>,
        result: Result<T>,
    ) -> Result<T> {
        let is_invalid = || {
            matches!(self.context().capture_status(self.handle()), Ok(CaptureStatus::Invalidated))
        };
        let (result, cause) = match result {
            Err(error) if is_invalid() => {
                let error = error.into_object();
                (Err(error.clone().into()), Some(error))
            }
            result => (result, None),
        };
        // A called function may have ended the capture itself.
        let _ = captures::with_own(&self.queue, |capture, at| {
            objects.for_each(|object| capture.keep(object));
            capture.tick(at);
            if capture.first_error.is_none() {
                capture.first_error = cause.clone();
            }
        });
        result
    }

    /// Adds a command to this thread's capture on a synchronous device.
    pub(super) fn record(&self, command: Command) -> Result<()> {
        // A refused command must be dropped outside the lock, since that may run deleters.
        let mut command = Some(command);
        captures::with_own(&self.queue, |capture, at| {
            capture.commands.try_reserve(1)?;
            capture.commands.extend(command.take());
            capture.tick(at);
            Ok(())
        })?
    }
}
