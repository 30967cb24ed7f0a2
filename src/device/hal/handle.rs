//! A driver's opaque handles, each with a type of its own.

use std::marker::PhantomData;

/// What a handle can name.
pub(crate) mod kind {
    pub(crate) enum Context {}
    pub(crate) enum Stream {}
    pub(crate) enum Event {}
    pub(crate) enum Graph {}
    pub(crate) enum Image {}
    pub(crate) enum Kernel {}
    pub(crate) enum Pool {}
}

/// A handle of kind `K` that is live for `'a`. The default is NULL.
#[repr(transparent)]
pub(crate) struct Handle<'a, K>(usize, PhantomData<&'a K>);

/// NULL stands for the device's primary context.
pub(crate) type ContextHandle = Handle<'static, kind::Context>;
/// NULL is the device's default stream.
pub(crate) type StreamHandle<'a> = Handle<'a, kind::Stream>;
pub(crate) type EventHandle<'a> = Handle<'a, kind::Event>;
pub(crate) type GraphHandle<'a> = Handle<'a, kind::Graph>;
pub(crate) type ImageHandle<'a> = Handle<'a, kind::Image>;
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

/// A handle that must be destroyed.
#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Stream(StreamHandle<'static>),
    Event(EventHandle<'static>),
    Graph(GraphHandle<'static>),
    Image(ImageHandle<'static>),
}

/// The kinds whose handles are resources.
pub(crate) trait Destructible: Sized + 'static {
    fn resource(handle: Handle<'static, Self>) -> Resource;
}

macro_rules! destructible {
    ($($kind:ident)*) => {$(
        impl Destructible for kind::$kind {
            fn resource(handle: Handle<'static, Self>) -> Resource {
                Resource::$kind(handle)
            }
        }
    )*};
}
destructible!(Stream Event Graph Image);
