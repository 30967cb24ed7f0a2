//! A loaded Triton kernel, and the functions that launch it.

use super::metadata::Metadata;
use super::plan::Plan;
use super::{files, signature};
use crate::abi::DLDevice;
use crate::device::kernel::{Grid, Parameter};
use crate::device::{self, Device, Image, Kernel, Launch, LaunchAttribute};
use crate::error::{Error, Lossy, Result, bounded};
use crate::function::{Function, Origin};
use crate::object::{Obj, Ref};
use crate::os;
use crate::tvm_runtime::gpu::workspace;
use crate::types::dynamic_type;
use crate::value::{Any, AnyView};
use smallvec::SmallVec;

pub(crate) struct TritonKernel {
    kernel: Ref<Kernel>,
    device: DLDevice,
    plan: Plan,
    threads: u32,
    shared_bytes: u32,
    blocks_per_program: u32,
    attributes: Vec<LaunchAttribute>,
    /// For each hidden pointer, the bytes of scratch memory that a block needs.
    scratch: Vec<u64>,
}

dynamic_type!(final TritonKernel = "tenon.TritonKernel");

impl TritonKernel {
    /// `path` names its image or its metadata, and the other files lie beside that.
    pub(crate) fn load_files(device: Option<DLDevice>, path: &[u8]) -> Result<Ref<Self>> {
        let file = os::path(bounded(path, "a kernel's path")?);
        let load = || {
            let files = files::read(file)?;
            Self::from_parts(device, &files.image, &files.metadata, files.ir.as_deref())
        };
        load().map_err(|why| {
            why.within(format_args!("cannot load the Triton kernel {}", Lossy(path)))
        })
    }

    pub(crate) fn load(
        device: Option<DLDevice>,
        image: &[u8],
        metadata: &[u8],
        ir: Option<&[u8]>,
    ) -> Result<Ref<Self>> {
        Self::from_parts(device, image, metadata, ir)
            .map_err(|why| why.within("cannot load the Triton kernel"))
    }

    /// With no `device`, it is this thread's current one of the kernel's vendor.
    fn from_parts(
        device: Option<DLDevice>,
        image: &[u8],
        metadata: &[u8],
        ir: Option<&[u8]>,
    ) -> Result<Ref<Self>> {
        let metadata = Metadata::parse(metadata)?;
        let device_type = metadata.device_type()?;
        let device = match device {
            Some(device) if device.device_type == device_type => device,
            Some(_) => {
                let vendor = &metadata.backend_name;
                return Err(Error::value(format!("it was compiled for a {vendor} device")));
            }
            None => DLDevice { device_type, device_id: device::current(device_type)? },
        };
        let image = Image::load(Device::get(device)?, image)?;
        let listed = image.listing().iter().find(|kernel| kernel.name == metadata.name);
        let listed = listed.ok_or_else(|| {
            Error::value(format!("its image has no kernel `{:.256}`", metadata.name))
        })?;
        let declared = match ir {
            Some(ir) => {
                signature::from_ir(&String::from_utf8_lossy(ir), &metadata, &listed.parameters)?
            }
            None => signature::from_image(&metadata, &listed.parameters)?,
        };
        let (plan, mut parameters) = Plan::new(declared);
        let hidden = listed.parameters.len().saturating_sub(parameters.len());
        let scratch = [metadata.global_scratch_size, metadata.profile_scratch_size];
        let scratch: Vec<_> = scratch.into_iter().take(hidden).map(|it| it.unwrap_or(0)).collect();
        parameters.extend(scratch.iter().map(|_| Parameter::Pointer));
        Ok(Ref::new(Self {
            kernel: image.kernel_with(metadata.name.as_bytes(), |_| Ok(parameters))?,
            device,
            plan,
            threads: metadata.threads(),
            shared_bytes: metadata.shared,
            blocks_per_program: metadata.num_ctas.max(1),
            attributes: metadata.attributes(),
            scratch,
        }))
    }

    /// # Safety
    /// The kernel is sound with these arguments.
    unsafe fn call(&self, grid: &Grid, args: &[AnyView<'_>]) -> Result<()> {
        let refuse =
            |why: Error| why.within(format_args!("kernel `{}`", Lossy(self.kernel.name())));
        // The allocator sees to it that queued work and graphs can use these after their release.
        let mut scratch = SmallVec::<[_; 2]>::new();
        let mut values = self.plan.values(args).map_err(refuse)?;
        let [programs, y, z] = grid.for_call(args)?;
        let x = programs.checked_mul(self.blocks_per_program);
        let x = x.ok_or_else(|| refuse(Error::value("its grid has too many blocks")))?;
        let blocks = [x, y, z].into_iter().map(u64::from).fold(1, u64::saturating_mul);
        for bytes in self.scratch.iter().map(|bytes| bytes.saturating_mul(blocks)) {
            let wanted = (bytes > 0).then(|| workspace::new_tensor(self.device, bytes));
            scratch.push(wanted.transpose().map_err(refuse)?);
        }
        values.extend(scratch.iter().map(|it| it.as_deref().map_or(AnyView::NONE, AnyView::from)));

        let launch = Launch {
            grid: [x, y, z],
            block: [self.threads, 1, 1],
            shared_bytes: self.shared_bytes,
            attributes: &self.attributes,
        };
        // SAFETY: by the caller's promise, and the parameters are those that Triton recorded.
        unsafe { self.kernel.call_in_environment(&launch, &values) }
    }
}

impl Obj<TritonKernel> {
    /// A function of the kernel's own arguments. `grid` counts Triton's programs.
    ///
    /// # Safety
    /// The kernel is sound with the arguments of each call.
    pub(crate) unsafe fn bind(&self, grid: Grid) -> Function {
        let kernel = self.to_owned();
        let function = Function::packed(move |args| {
            // SAFETY: by the promise of whoever bound it.
            unsafe { kernel.call(&grid, args) }.map(|()| Any::NONE)
        });
        function.wrapped(self.kernel.name(), Origin::Module)
    }
}
