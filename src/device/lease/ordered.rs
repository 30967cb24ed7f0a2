//! Stream-ordered memory, which follows a tensor from stream to stream.
//!
//! The memory belongs to the stream that used it last. Another stream first waits for that one, so
//! once the tensor is dropped, its last stream can reuse the block with no further wait.

use crate::device::device::Device;
use crate::device::queue::Queue;
use crate::device::track::{Block, Users};
use crate::error::{Error, Result};
use crate::object::KeepAlive;
use crate::sync::lock;
use crate::tensor::{Storage, TensorObj};
use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// In place of a stream's id, while the next stream is being ordered.
const MOVING: u64 = 0;

/// How often any memory has changed streams. While it is unchanged, memory that was found on a
/// stream is still there, so a graph or a call need not check each tensor again.
static MOVES: AtomicU64 = AtomicU64::new(0);

pub(crate) fn moves() -> u64 {
    MOVES.load(Ordering::SeqCst)
}

pub(crate) struct OrderedLoan {
    device: &'static Device,
    block: Block,
    last: Mutex<Arc<Queue>>,
    /// The id of `last`, to be read without the lock.
    last_id: AtomicU64,
    /// Work that Tenon cannot see may use it. Relaxed: only `drop` reads it, after the `Arc` has
    /// synchronized with every writer.
    has_escaped: AtomicBool,
    /// It was allocated during a capture, so its block is an ordinary one, and is reused as such.
    is_from_capture: bool,
}

/// What a tensor and its views hold.
pub(crate) struct OrderedLease {
    pub(crate) loan: Arc<OrderedLoan>,
    /// The id and the object of the stream on which this tensor's exports are used.
    pub(crate) consumer: Option<(u64, KeepAlive)>,
}

impl OrderedLoan {
    /// `block` is in the order of `queue`.
    pub(crate) fn new(
        device: &'static Device,
        block: Block,
        queue: &Arc<Queue>,
        is_from_capture: bool,
    ) -> Self {
        let (last, last_id) = (Mutex::new(Arc::clone(queue)), AtomicU64::new(queue.stream.id));
        Self { device, block, last, last_id, has_escaped: AtomicBool::new(false), is_from_capture }
    }

    #[inline(always)]
    pub(crate) fn of(tensor: &TensorObj) -> Option<&Arc<Self>> {
        let lease: &dyn Any = &**tensor.storage()?;
        lease.downcast_ref::<OrderedLease>().map(|lease| &lease.loan)
    }

    #[inline]
    fn is_on(&self, queue: &Queue) -> bool {
        self.last_id.load(Ordering::SeqCst) == queue.stream.id
    }

    /// Whether its block will be reused in the order of `queue`, which then need not hold it.
    #[inline]
    pub(crate) fn is_kept_by_order(&self, queue: &Queue) -> bool {
        self.is_on(queue) && self.device.context.has_same_device(&queue.stream.context)
    }

    pub(crate) fn note_escape(&self) {
        self.has_escaped.store(true, Ordering::Relaxed);
    }

    /// Orders later work on a live stream after all work on this memory so far.
    #[inline]
    pub(crate) fn order_before(&self, queue: &Arc<Queue>) -> Result<()> {
        if self.is_on(queue) { Ok(()) } else { self.move_to(queue) }
    }

    #[cold]
    fn move_to(&self, queue: &Arc<Queue>) -> Result<()> {
        self.device.runtime().require_alive()?;
        let order = |earlier: &Queue| {
            earlier.order_before(&queue.stream)?.then_some(()).ok_or_else(|| {
                Error::runtime("a tensor was last used on a stream that is in the host's capture")
            })
        };
        if queue.stream.is_synchronous() {
            let last = Arc::clone(&lock(&self.last));
            return order(&last);
        }
        if queue.stream.is_captured()? {
            // The host's capture cannot wait for outside work, and the host launches its graph.
            self.note_escape();
            return Ok(());
        }
        let mut last = lock(&self.last);
        if Arc::ptr_eq(&last, queue) {
            return Ok(());
        }
        // From here on, the old stream holds the tensor itself for any work that races with this.
        self.last_id.store(MOVING, Ordering::SeqCst);
        MOVES.fetch_add(1, Ordering::SeqCst);
        queue.note_ordered_memory();
        let result = order(&last).map(|()| std::mem::replace(&mut *last, Arc::clone(queue)));
        self.last_id.store(last.stream.id, Ordering::SeqCst);
        drop(last);
        result.map(drop)
    }
}

impl Drop for OrderedLoan {
    fn drop(&mut self) {
        if !self.device.runtime().is_alive() {
            return;
        }
        let last = lock(&self.last);
        let mut cache = lock(&self.device.cache);
        let users = if self.is_from_capture {
            Users::Anywhere
        } else if self.has_escaped.load(Ordering::Relaxed) {
            Users::Escaped
        } else if self.is_kept_by_order(&last) && !last.is_drained() {
            Users::Stream(last.stream.id)
        } else {
            // Another device's stream has held the tensor until its work was done.
            Users::Nowhere
        };
        cache.put(self.block, users);
    }
}

impl Storage for OrderedLease {
    fn note_export(self: Arc<Self>) {
        if self.consumer.is_none() {
            self.loan.note_escape();
        }
    }
}

impl Drop for OrderedLease {
    /// If the memory has moved to another stream, the consumer's work may not be ordered before it.
    fn drop(&mut self) {
        if self
            .consumer
            .as_ref()
            .is_some_and(|(id, _)| *id != self.loan.last_id.load(Ordering::SeqCst))
        {
            self.loan.note_escape();
        }
    }
}
