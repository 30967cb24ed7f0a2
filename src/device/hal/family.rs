//! What is known of a back end before it starts.
#![forbid(unsafe_code)]

use super::{Backend, BackendId, Memory};

pub(crate) struct Family {
    /// Its name in reports and messages.
    pub(crate) title: &'static str,
    /// For `TENON_DEVICE`. Messages use the first.
    pub(crate) names: &'static [&'static str],
    /// DLPack's device type for each kind of memory that it has. Pinned memory with no type of its
    /// own is listed as the CPU's.
    pub(crate) memories: &'static [(Memory, i32)],
    pub(crate) alias: Option<Alias>,
    pub(crate) capabilities: Capabilities,
    /// Opens and starts the driver.
    pub(crate) start: fn(BackendId) -> Result<Box<dyn Backend>, Unusable>,
}

/// A second device type by which some framework names the same devices. While it is active, tensors
/// of that type are the back end's, and a stream is made the environment's under both types.
pub(crate) struct Alias {
    pub(crate) device_type: i32,
    /// Asked when that type is looked up, and when a stream is made. It may not start the driver.
    pub(crate) is_active: fn() -> bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// It is the host itself: it has no driver, its work runs at once, its memory is not cached,
    /// all its device ids are one device, and Tenon records its graphs.
    pub(crate) is_cpu: bool,
    /// A stream can wait for an event of another device. Otherwise the host waits.
    pub(crate) waits_across_devices: bool,
    /// Querying or waiting for an event dereferences the stream on which it was last recorded, so
    /// that stream must be alive and not capturing. `Backend::elapsed` is always safe.
    pub(crate) events_read_their_stream: bool,
    /// The bytes past a block's end that kernels may touch, and that a neighbour must leave free.
    pub(crate) block_padding: usize,
}

impl Capabilities {
    /// What is usual for an accelerator.
    pub(crate) const ACCELERATOR: Self = Self {
        is_cpu: false,
        waits_across_devices: true,
        events_read_their_stream: false,
        block_padding: 0,
    };
}

/// Why a back end could not start.
#[derive(Clone)]
pub(crate) struct Unusable {
    pub(crate) why: String,
    /// The driver's file, if one was opened.
    pub(crate) file: Option<String>,
}

impl Family {
    /// DLPack's device type for one kind of its memory.
    pub(crate) fn type_of(&self, memory: Memory) -> Option<i32> {
        let &(_, device_type) = self.memories.iter().find(|&&(kind, _)| kind == memory)?;
        Some(device_type)
    }

    /// The kind of its memory that a DLPack device type names.
    #[inline]
    pub(crate) fn memory_of(&self, device_type: i32) -> Option<Memory> {
        let &(memory, _) = self.memories.iter().find(|&&(_, known)| known == device_type)?;
        Some(memory)
    }

    /// DLPack's type for its devices.
    pub(crate) fn device_type(&self) -> i32 {
        self.type_of(Memory::Device).expect("every back end has devices")
    }

    pub(crate) fn id(&self) -> BackendId {
        BackendId(self.device_type())
    }
}
