//! What a call's arguments say about where it runs: their frameworks, devices and streams.
#![forbid(unsafe_code)]

use crate::any::{Any, View};
use crate::arrays::alias;
use crate::blocks::Block;
use crate::device::{DeviceId, is_cpu};
use crate::framework::Framework;
use crate::interpreter::Result;
use crate::kinds::{self, Classified, Kind};
use crate::{containers, environment, globals, hooks};
use pyo3::prelude::*;
use tenon_sys::{DLDevice, TVMFFIStreamHandle, device_type};

pub struct Placement<'a, 'py> {
    /// Has the call's stream, if one has been chosen.
    block: Option<&'a Block>,
    /// The framework's stream for which the call's stream has waited already.
    awaited: Option<TVMFFIStreamHandle>,
    /// That of the first framework's array on a GPU, or else of the first on the CPU.
    pub framework: Option<Framework<'py>>,
    /// That of the first alias on a GPU. It brings its stream, but takes no results.
    aliased_framework: Option<Framework<'py>>,
    /// The device of a tensor that the call's stream does not serve.
    stray_device: Option<DLDevice>,
    /// Whether a value may have stream-ordered memory. A framework orders its own arrays.
    pub may_need_order: bool,
}

impl<'a, 'py> Placement<'a, 'py> {
    #[inline]
    pub fn new(block: Option<&'a Block>) -> Self {
        Self {
            block,
            awaited: None,
            framework: None,
            aliased_framework: None,
            stray_device: None,
            may_need_order: false,
        }
    }

    /// The call's block, unless its stream is the CPU's, which never has to be ordered.
    #[inline]
    pub fn gpu_block(&self) -> Option<&'a Block> {
        self.block.filter(|block| !is_cpu(block.device))
    }

    /// Notes a converted value, which came from a Python object of that kind.
    #[inline(always)]
    pub fn note_value(&mut self, py: Python<'py>, kind: Kind, value: View<'_>) -> Result<()> {
        match value.as_tensor() {
            Some(tensor) if is_cpu(tensor.device) => return Ok(()),
            Some(tensor) => {
                self.may_need_order |= kind != Kind::Torch;
                self.note_gpu(tensor.device);
            }
            None if containers::is_container(value) => self.may_need_order = true,
            None => return Ok(()),
        }
        let may_be_alias = matches!(kind, Kind::BindingObject | Kind::BindingContainer);
        if may_be_alias && alias::any_on_a_gpu() { self.note_aliases(py, value) } else { Ok(()) }
    }

    #[inline(always)]
    fn note_gpu(&mut self, device: DLDevice) {
        if let Some(block) = self.block
            && !block.serves(device)
            && !device_type::is_host_accessible(device.device_type)
            && environment::stream(device).is_null()
        {
            self.stray_device.get_or_insert(device);
        }
    }

    /// Orders the call with the framework of each alias that `value` is or holds.
    #[inline(never)]
    fn note_aliases(&mut self, py: Python<'py>, value: View<'_>) -> Result<()> {
        containers::for_each_tensor(py, value, |tensor| {
            let Some(tensor) = tensor.as_tensor() else { return Ok(()) };
            let Some(array) = alias::gpu_array_under(py, tensor) else { return Ok(()) };
            let array = kinds::of(&array)?;
            self.aliased_framework.get_or_insert_with(|| Framework::of(array, tensor.device));
            self.wait_for_framework(array, tensor.device)
        })
    }

    #[inline]
    pub fn note_framework(&mut self, array: Classified<'_, 'py>, device: DLDevice) {
        let takes_over = |first: &Framework<'_>| is_cpu(first.device) && !is_cpu(device);
        if self.framework.as_ref().is_none_or(takes_over) {
            self.framework = Some(Framework::of(array, device));
        }
    }

    /// Has the chosen stream wait for the work that an array's framework has queued.
    #[inline]
    pub fn wait_for_framework(
        &mut self,
        array: Classified<'_, 'py>,
        device: DLDevice,
    ) -> Result<()> {
        let Some(block) = self.gpu_block().filter(|block| block.serves(device)) else {
            return Ok(());
        };
        let theirs = Framework::of(array, device).current_stream(device)?;
        if theirs == block.native() || self.awaited == Some(theirs) {
            return Ok(());
        }
        self.awaited = Some(theirs);
        let args = [block.stream(), View::pointer(theirs as usize)];
        globals::STREAM_WAIT_NATIVE.call(array.value().py(), &args)?;
        Ok(())
    }

    #[inline]
    pub fn warn_of_stray_tensor(&self, py: Python<'_>) -> Result<()> {
        if let (Some(stray), Some(block)) = (self.stray_device, self.block) {
            hooks::warn_of_stray_tensor(py, DeviceId(stray), DeviceId(block.device))?;
        }
        Ok(())
    }

    /// Runs a call that is on no stream, with its framework's stream and allocator.
    #[inline(always)]
    pub fn in_frameworks_environment(&self, call: impl FnOnce() -> Result<Any>) -> Result<Any> {
        let framework = self.framework.as_ref();
        let on_a_gpu = framework.filter(|it| !is_cpu(it.device));
        match (on_a_gpu.or(self.aliased_framework.as_ref()), framework) {
            (None, None) => call(),
            (None, Some(framework)) => framework.with_allocator(call),
            // The environment's own stream wins, and the framework's allocator would not suit it.
            (Some(on_a_gpu), _) if !environment::stream(on_a_gpu.device).is_null() => call(),
            (Some(on_a_gpu), None) => on_a_gpu.with_stream(call),
            (Some(on_a_gpu), Some(framework)) => {
                on_a_gpu.with_stream(|| framework.with_allocator(call))
            }
        }
    }
}
