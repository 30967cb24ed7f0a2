//! One device: its context, its cache of memory and its streams.
//!
//! # Lock order
//!
//! A thread takes these from the top down. It holds none while a caller's code runs, a deleter
//! included, or while it waits for a whole device.
//!
//! | Lock | Guards | Held across |
//! | --- | --- | --- |
//! | `Graph::executable` | A graph's handle | Ordering its memory, and the driver's launch |
//! | `OrderedLoan::last` | The stream that had a tensor last | Ordering the next one after it |
//! | `Queue::fence` | The end of a stream's work | The start of a capture, for up to a second |
//! | `Image::shared_limits` | Kernels' shared memory | One driver call |
//! | `captures::OPEN`, `Event::state` | Open captures; a record | Nothing; `fork` waits for them |
//! | `Device::{queues, cache}`, `Queue::holds`, `Runtime::captures` | Their own data | Nothing |
//!
//! A stream's gate is no lock, since taking a pass never blocks. A forked child refuses every call
//! to a started driver before it takes a lock, and the CPU uses only those that `fork` waits for.
#![forbid(unsafe_code)]

use super::context::Context;
use super::hal::{Pool, StreamHandle};
use super::queue::Queue;
use super::runtime::Runtime;
use super::track::Cache;
use crate::abi::DLDevice;
use crate::error::{Result, try_collect};
use crate::sync::{OnceCell, lock};
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub(crate) struct Device {
    pub(super) id: DLDevice,
    pub(super) context: Context,
    /// For each device of the back end, whether this one has been given access to its memory.
    pub(super) peers: Box<[AtomicBool]>,
    pub(super) cache: Mutex<Cache>,
    pub(super) queues: Mutex<Queues>,
    pool: OnceCell<Option<&'static dyn Pool>>,
}

/// Empty on a synchronous device.
#[derive(Default)]
pub(super) struct Queues {
    pub(super) open: Vec<Arc<Queue>>,
    /// Released while their work was unfinished. It has room for all the open ones too, so that
    /// releasing a stream never allocates.
    pub(super) retired: VecDeque<Arc<Queue>>,
}

impl Queues {
    fn add(&mut self, queue: &Arc<Queue>) -> Result<()> {
        self.open.try_reserve(1)?;
        self.retired.try_reserve(self.open.len() + 1)?;
        self.open.push(Arc::clone(queue));
        Ok(())
    }

    /// The open queue of a native stream, counted for one more stream object.
    fn share(&self, handle: StreamHandle) -> Option<Arc<Queue>> {
        self.open.iter().find(|queue| queue.stream.handle == handle && queue.add_object()).cloned()
    }
}

/// Copies a list of queues, so that they can be used after its lock is released.
pub(super) fn snapshot<'a>(
    queues: impl IntoIterator<Item = &'a Arc<Queue>>,
) -> Result<Vec<Arc<Queue>>> {
    try_collect(queues.into_iter().cloned().map(Ok))
}

impl Device {
    pub(super) fn new(runtime: &'static Runtime, id: DLDevice) -> Self {
        Self {
            id,
            context: Context::new(runtime, id.device_id),
            peers: (0..runtime.backend.device_count()).map(|_| AtomicBool::new(false)).collect(),
            cache: Mutex::default(),
            queues: Mutex::default(),
            pool: OnceCell::new(),
        }
    }

    #[inline]
    pub(super) fn runtime(&self) -> &'static Runtime {
        self.context.runtime
    }

    #[inline]
    pub(super) fn has_host_memory(&self) -> bool {
        self.runtime().capabilities.has_host_memory
    }

    pub(super) fn is_used(&self) -> bool {
        self.runtime().is_used(self.id.device_id)
    }

    /// The driver's stream-ordered allocator, if the device has one.
    pub(super) fn pool(&self) -> Result<Option<&'static dyn Pool>> {
        if let Some(&pool) = self.pool.get() {
            return Ok(pool);
        }
        let pool = self.context.backend().pool(self.id.device_id)?;
        Ok(*self.pool.get_or_init(|| pool))
    }

    /// Lists the queue of a stream that Tenon has just created.
    pub(super) fn add_queue(&self, queue: Queue) -> Result<Arc<Queue>> {
        let queue = Arc::new(queue);
        if !queue.stream.is_synchronous() {
            lock(&self.queues).add(&queue)?;
        }
        Ok(queue)
    }

    /// The queue that a native stream has already, counted for one more object, or else a new one.
    pub(super) fn queue_for(
        &self,
        handle: StreamHandle,
        new: impl FnOnce() -> Queue,
    ) -> Result<Arc<Queue>> {
        if self.runtime().capabilities.is_synchronous {
            return Ok(Arc::new(new()));
        }
        if let Some(queue) = lock(&self.queues).share(handle) {
            return Ok(queue);
        }
        // `new` may search the loaded libraries, so it runs with no lock held.
        let queue = Arc::new(new());
        let mut queues = lock(&self.queues);
        queues.share(handle).map_or_else(|| queues.add(&queue).map(|()| queue), Ok)
    }

    /// Open and retired ones.
    pub(super) fn all_queues(&self) -> Result<Vec<Arc<Queue>>> {
        let queues = lock(&self.queues);
        snapshot(queues.open.iter().chain(&queues.retired))
    }
}
