//! A driver's opaque handles, each with a type of its own.

use crate::abi::DLDevice;
use crate::env;
use std::marker::PhantomData;

/// What a handle can name.
pub(crate) mod kind {
    pub(crate) enum Context {}
    pub(crate) enum Stream {}
    pub(crate) enum Event {}
    /// A graph that can be launched.
    pub(crate) enum GraphExec {}
    /// What ending a capture gives on CUDA and HIP, before it is instantiated.
    pub(crate) enum GraphTemplate {}
    /// A loaded image, which CUDA and HIP call a module, and ACL a binary.
    pub(crate) enum CodeObject {}
    pub(crate) enum Kernel {}
    /// One step of a graph that is being captured.
    pub(crate) enum Node {}
}

/// A handle of kind `K` that is live for `'a`. The default is NULL.
#[repr(transparent)]
pub(crate) struct Handle<'a, K>(usize, PhantomData<&'a K>);

/// NULL stands for the device's primary context.
pub(crate) type ContextHandle = Handle<'static, kind::Context>;
/// NULL is the device's default stream.
pub(crate) type StreamHandle<'a> = Handle<'a, kind::Stream>;
pub(crate) type EventHandle<'a> = Handle<'a, kind::Event>;
pub(crate) type GraphHandle<'a> = Handle<'a, kind::GraphExec>;
pub(crate) type ImageHandle<'a> = Handle<'a, kind::CodeObject>;
pub(crate) type KernelHandle<'a> = Handle<'a, kind::Kernel>;

impl<K> Handle<'_, K> {
    /// # Safety
    /// `bits` is a live handle of this kind for as long as the result is given to a driver.
    pub(crate) unsafe fn new(bits: usize) -> Self {
        Self(bits, PhantomData)
    }

    pub(crate) fn bits(self) -> usize {
        self.0
    }
}

impl StreamHandle<'_> {
    /// This thread's environment stream for a device.
    ///
    /// # Safety
    /// The result is not used after Tenon has returned to the caller that set the stream.
    #[inline]
    pub(crate) unsafe fn of_environment(device: DLDevice) -> Self {
        // SAFETY: `TVMFFIEnvSetStream` requires a stream to be live while it is set.
        unsafe { Self::new(env::stream::get(device) as usize) }
    }

    /// Lends this thread's environment stream for a device to `work`.
    #[inline]
    pub(crate) fn with_environment<T>(device: DLDevice, work: impl FnOnce(StreamHandle) -> T) -> T {
        // SAFETY: the handle cannot leave `work`.
        work(unsafe { Self::of_environment(device) })
    }

    /// `None` for a default stream, which is never captured.
    pub(crate) fn capturable(self) -> Option<Self> {
        const LEGACY: usize = 1;
        (self.0 > LEGACY).then_some(self)
    }
}

// Written out, since deriving them would require the same traits of `K`.
impl<K> Clone for Handle<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Handle<'_, K> {}

impl<K> Default for Handle<'_, K> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<K> PartialEq for Handle<'_, K> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// The only owner of a handle: a driver writes one when it creates a resource, and consumes it to
/// destroy that resource. Dropping it leaks the resource. The default is NULL.
#[repr(transparent)]
pub(crate) struct Unique<K>(usize, PhantomData<K>);

impl<K> Unique<K> {
    /// # Safety
    /// `bits` is a live handle of this kind, which nothing else will destroy.
    pub(crate) unsafe fn new(bits: usize) -> Self {
        Self(bits, PhantomData)
    }

    #[inline]
    pub(crate) fn handle(&self) -> Handle<'_, K> {
        Handle(self.0, PhantomData)
    }
}

impl<K> Default for Unique<K> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}
