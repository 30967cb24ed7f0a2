//! A stream of either kind.
#![forbid(unsafe_code)]

use super::cpu_stream::CpuStream;
use super::gpu_stream::GpuStream;
use super::native::NativeStream;
use crate::error::Result;
use std::sync::Arc;

/// The state behind a `Stream` object.
#[derive(Clone)]
pub(super) enum AnyStream {
    Cpu(Arc<CpuStream>),
    Gpu(Arc<GpuStream>),
}

impl AnyStream {
    pub(super) fn id(&self) -> u64 {
        match self {
            Self::Cpu(stream) => stream.id,
            Self::Gpu(stream) => stream.id,
        }
    }

    #[inline(always)]
    pub(super) fn native(&self) -> &NativeStream<'static> {
        match self {
            Self::Cpu(stream) => &stream.native,
            Self::Gpu(stream) => &stream.native,
        }
    }

    #[inline(always)]
    pub(super) fn gpu(&self) -> Option<&Arc<GpuStream>> {
        if let Self::Gpu(stream) = self { Some(stream) } else { None }
    }

    /// False in a capture of Tenon's, and once it is lost.
    #[inline(always)]
    pub(super) fn is_live(&self) -> bool {
        match self {
            Self::Cpu(stream) => stream.is_live(),
            Self::Gpu(stream) => stream.is_live(),
        }
    }

    /// Stops live work for a capture.
    pub(super) fn suspend(&self) -> Result<()> {
        match self {
            Self::Cpu(stream) => stream.suspend(),
            Self::Gpu(stream) => stream.suspend(),
        }
    }

    /// Ends its part in a capture. It takes work again, unless the driver has lost it.
    pub(super) fn resume(&self, is_lost: bool) {
        match self {
            Self::Cpu(stream) => stream.resume(),
            Self::Gpu(stream) => stream.resume(is_lost),
        }
    }
}
