//! A loaded Triton kernel, and the functions that launch it.

use super::arguments::Arguments;
use super::metadata::Metadata;
use super::{files, image, ir};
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
    arguments: Arguments,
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
        let Some(listed) = image.listing().iter().find(|kernel| kernel.name == metadata.name)
        else {
            return Err(Error::value(format!("its image has no kernel `{:.256}`", metadata.name)));
        };
        let sizes = listed.sizes();
        let declarations = match ir {
            Some(ir) => ir::parameters(&String::from_utf8_lossy(ir), &metadata, &sizes)?,
            None => image::parameters(&metadata, &listed.parameters)?,
        };
        let mut arguments = Arguments::default();
        let mut parameters = Vec::new();
        for declared in declarations {
            arguments.add(declared.name, declared.assumptions);
            parameters.push(declared.parameter);
        }
        let hidden_count = sizes.len() - parameters.len();
        let mut scratch = Vec::new();
        for bytes in &[metadata.global_scratch_size, metadata.profile_scratch_size][..hidden_count]
        {
            scratch.push(bytes.unwrap_or(0));
            parameters.push(Parameter::Pointer);
        }
        Ok(Ref::new(Self {
            kernel: image.kernel_with(metadata.name.as_bytes(), |_| Ok(parameters))?,
            device,
            arguments,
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
        // Released on return: the allocator keeps the memory for queued work and graphs.
        let mut scratch = SmallVec::<[_; 2]>::new();
        let mut values = self.arguments.expand(args).map_err(refuse)?;
        let [programs, y, z] = grid.for_call(args)?;
        let Some(x) = programs.checked_mul(self.blocks_per_program) else {
            return Err(refuse(Error::value("its grid has too many blocks")));
        };
        let blocks = (u64::from(x) * u64::from(y)).saturating_mul(z.into());
        for bytes_per_block in &self.scratch {
            scratch.push(match bytes_per_block.saturating_mul(blocks) {
                0 => None,
                bytes => Some(workspace::new_tensor(self.device, bytes).map_err(refuse)?),
            });
        }
        for tensor in &scratch {
            values.push(tensor.as_deref().map_or(AnyView::NONE, AnyView::from));
        }

        let launch = Launch {
            grid: [x, y, z],
            block: [self.threads, 1, 1],
            shared_bytes: self.shared_bytes,
            attributes: &self.attributes,
        };
        // SAFETY: the parameters are those that Triton recorded, and this function requires a
        // kernel that is sound with these arguments.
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
            // SAFETY: `bind` requires a kernel that is sound with each call's arguments.
            unsafe { kernel.call(&grid, args) }?;
            Ok(Any::NONE)
        });
        function.wrapped(self.kernel.name(), Origin::Module)
    }
}
