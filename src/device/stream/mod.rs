//! Streams: queues of work on one device, which keep what that work uses.

mod object;

mod admit;

mod wait;

mod life;

mod call;
mod capture;
mod memory;
mod path;

mod transfer;

mod staged;

pub(super) use admit::{Mode, during_capture, tensors_among};
pub(crate) use object::Stream;
