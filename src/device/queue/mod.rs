//! One native stream, with what its unfinished work keeps alive.

mod native;

mod marker;

mod holds;

mod state;

pub(super) use marker::{Marker, NativeEvent};
pub(super) use native::NativeStream;
pub(super) use state::{Fence, Queue, TakenHolds, other_thread};
