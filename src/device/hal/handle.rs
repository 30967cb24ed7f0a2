//! A driver's opaque handles, each of which knows its kind and its back end.

use std::marker::PhantomData;

/// Names a back end, by the DLPack type of its devices. The default names none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct BackendId(pub(super) i32);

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
    /// The address of one of the driver's allocations.
    pub(crate) enum Segment {}
}

/// A handle of kind `K` that is live for `'a`.
///
/// The default is NULL and has no back end, so no driver accepts it.
pub(crate) struct Handle<'a, K> {
    bits: usize,
    backend: BackendId,
    _kind: PhantomData<&'a K>,
}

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
    /// `bits` is a live handle of this kind and back end for as long as a driver is given the result.
    #[inline]
    pub(crate) unsafe fn new(backend: BackendId, bits: usize) -> Self {
        Self { bits, backend, _kind: PhantomData }
    }

    pub(crate) fn null(backend: BackendId) -> Self {
        Self { bits: 0, backend, _kind: PhantomData }
    }

    /// The same handle, for an owner that the borrow checker cannot follow.
    ///
    /// # Safety
    /// No driver is given the result after the resource is destroyed.
    pub(crate) unsafe fn unbounded(self) -> Handle<'static, K> {
        Handle { bits: self.bits, backend: self.backend, _kind: PhantomData }
    }

    #[inline]
    pub(crate) fn is_null(self) -> bool {
        self.bits == 0
    }

    /// The number that users see. A driver is given `bits_for` instead.
    #[inline]
    pub(crate) fn bits(self) -> usize {
        self.bits
    }

    pub(crate) fn backend(self) -> BackendId {
        self.backend
    }

    /// The number to give to that back end's driver.
    ///
    /// # Panics
    /// If the handle is another back end's, which is a bug in Tenon.
    #[inline]
    pub(crate) fn bits_for(self, backend: BackendId) -> usize {
        assert!(self.backend == backend, "a handle was given to another back end's driver");
        self.bits
    }

    /// Clears the handle, and gives the place where that back end's driver may write a new one.
    #[inline]
    pub(crate) fn as_output_of(&mut self, backend: BackendId) -> *mut usize {
        *self = Self::null(backend);
        &raw mut self.bits
    }
}

impl StreamHandle<'_> {
    /// CUDA's second name for the default stream, which DLPack uses for every device.
    pub(crate) const LEGACY: usize = 1;
    /// CUDA's name for a default stream of each thread's own.
    pub(crate) const PER_THREAD: usize = 2;

    /// Whether it is the default stream, under either of its names. That cannot be captured.
    pub(crate) fn is_default(self) -> bool {
        self.bits <= Self::LEGACY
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
        Self::null(BackendId::default())
    }
}

impl<K> PartialEq for Handle<'_, K> {
    fn eq(&self, other: &Self) -> bool {
        self.bits == other.bits && self.backend == other.backend
    }
}

/// The only owner of a handle: a driver writes one when it creates a resource, and consumes it to
/// destroy that resource. Dropping it leaks the resource.
pub(crate) struct Unique<K: 'static>(Handle<'static, K>);

impl<K> Unique<K> {
    /// # Safety
    /// `bits` is a live handle of this kind and back end. Nothing else will use or destroy it.
    pub(crate) unsafe fn new(backend: BackendId, bits: usize) -> Self {
        Self(Handle { bits, backend, _kind: PhantomData })
    }

    #[inline]
    pub(crate) fn handle(&self) -> Handle<'_, K> {
        self.0
    }

    /// See [`Handle::as_output_of`].
    pub(crate) fn as_output_of(&mut self, backend: BackendId) -> *mut usize {
        self.0.as_output_of(backend)
    }
}

impl<K> Default for Unique<K> {
    fn default() -> Self {
        Self(Handle::default())
    }
}

#[test]
#[should_panic(expected = "another back end")]
fn a_handle_is_refused_by_another_back_end() {
    let stream = StreamHandle::null(BackendId(2));
    assert_eq!(stream.bits_for(BackendId(2)), 0);
    stream.bits_for(BackendId(10));
}
