//! Turns a call from a library's host code into a launch on the environment's stream.

use super::code::{Code, EmbeddedKernel};
use super::payload::{Flags, KernelRecord, Parameter, Setting};
use super::services;
use crate::device::kernel::Parameter as DeviceParameter;
use crate::device::{Launch, LaunchAttribute};
use crate::error::{Error, Lossy, Result};
use crate::function::Function;
use crate::value::{Any, AnyView};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::mem::MaybeUninit;

/// A kernel with more parameters than this allocates at each launch.
const USUAL_PARAMETERS: usize = 64;
/// CUDA's stand-in for the block that is compiled into a kernel.
const REQUIRED_BLOCK: [u32; 3] = [1, 1, 1];

/// The function by which host code launches a kernel. It takes the kernel's parameters, and then
/// the settings that its launch tags or fields name.
pub(super) fn function(code: &'static Code, kernel: &'static EmbeddedKernel) -> Function {
    Function::packed(move |args| {
        if let Some(function) = code.tvm_function(kernel)? {
            return function.call(args);
        }
        kernel.record.check()?;
        // SAFETY: the arguments come from the trusted library that holds the kernel.
        unsafe { launch(code, kernel, args) }.map_err(|why| {
            why.within(format_args!("cannot launch kernel `{}`", Lossy(kernel.record.name)))
        })?;
        Ok(Any::NONE)
    })
}

/// A launch's shape, from its kernel's record and the arguments that follow the parameters.
struct Settings {
    grid: [u32; 3],
    block: [u32; 3],
    cluster: [u32; 3],
    preferred_cluster: [u32; 3],
    shared_bytes: u32,
    flags: Flags,
}

impl Settings {
    #[inline]
    fn read(record: &KernelRecord<'_>, args: &[AnyView<'_>]) -> Result<Self> {
        let mut all = Self {
            grid: [1; 3],
            block: [1; 3],
            cluster: [1; 3],
            preferred_cluster: [1; 3],
            shared_bytes: 0,
            flags: record.flags,
        };
        for (setting, arg) in record.settings.iter().zip(args) {
            let value = || {
                let value = arg.as_int().and_then(|value| u32::try_from(value).ok());
                value.ok_or_else(|| bad_size(arg))
            };
            match *setting {
                Setting::Grid(axis) => all.grid[usize::from(axis)] = value()?,
                Setting::Block(axis) => all.block[usize::from(axis)] = value()?,
                Setting::Cluster(axis) => all.cluster[usize::from(axis)] = value()?.max(1),
                Setting::PreferredCluster(axis) => {
                    all.preferred_cluster[usize::from(axis)] = value()?.max(1)
                }
                Setting::SharedBytes => all.shared_bytes = value()?,
                Setting::IsCooperative => all.flags.is_cooperative = value()? != 0,
                Setting::IsProgrammatic => all.flags.is_programmatic = value()? != 0,
                Setting::Hint => {}
            }
        }
        Ok(all)
    }

    #[inline]
    fn attributes(&self) -> SmallVec<[LaunchAttribute; 4]> {
        let mut attributes = SmallVec::new();
        if self.flags.has_cluster && !self.flags.has_required_block {
            attributes.push(LaunchAttribute::Cluster(self.cluster));
            if self.preferred_cluster != [1; 3] {
                attributes.push(LaunchAttribute::PreferredCluster(self.preferred_cluster));
            }
        }
        if self.flags.is_cooperative {
            attributes.push(LaunchAttribute::Cooperative);
        }
        if self.flags.is_programmatic {
            attributes.push(LaunchAttribute::ProgrammaticSerialization);
        }
        attributes
    }
}

/// # Safety
/// The kernel is sound with these arguments, and a tensor map's address has its 128 bytes.
#[inline]
unsafe fn launch(code: &Code, kernel: &EmbeddedKernel, args: &[AnyView<'_>]) -> Result<()> {
    let parameters = &kernel.record.parameters;
    let wanted = parameters.len() + kernel.record.settings.len();
    if args.len() != wanted {
        let given = args.len();
        return Err(Error::wrong_type(format!("it takes {wanted} arguments, but got {given}")));
    }
    let settings = Settings::read(&kernel.record, &args[parameters.len()..])?;
    let Settings { mut grid, mut block, shared_bytes, .. } = settings;
    // A tensor with no elements gives a loop of no steps.
    if grid.contains(&0) || block.contains(&0) {
        return Ok(());
    }
    if settings.flags.has_required_block {
        grid = count_clusters(grid, settings.cluster, settings.preferred_cluster)?;
        block = REQUIRED_BLOCK;
    }
    let attributes = settings.attributes();

    // Not `SmallVec`s: moving two of this size into place, and pushing, showed in profiles.
    let count = parameters.len();
    let mut usual_words = [const { MaybeUninit::uninit() }; USUAL_PARAMETERS];
    let mut usual_addresses = [const { MaybeUninit::uninit() }; USUAL_PARAMETERS];
    let mut more_words = Vec::new();
    let mut more_addresses = Vec::new();
    let words = room(count, &mut usual_words, &mut more_words)?;
    let addresses = room(count, &mut usual_addresses, &mut more_addresses)?;
    for (at, word) in words.iter_mut().enumerate() {
        let parameter = parameters[at];
        let arg = &args[at];
        let packed = pack(parameter, arg).ok_or_else(|| bad_argument(at, parameter, arg))?;
        let word = word.write(packed);
        addresses[at].write(match parameter {
            Parameter::TensorMap => *word as *const c_void,
            _ => std::ptr::from_ref(word).cast(),
        });
    }
    // SAFETY: the loop has written each one.
    let addresses = unsafe { addresses.assume_init_ref() };
    let kernel = code.kernel(kernel, services::chosen_device(code.device_type)?)?;
    let launch = Launch { grid, block, shared_bytes, attributes: &attributes };
    // SAFETY: each address has a value of its parameter's size, and this function requires that the
    // kernel is sound with them.
    unsafe { kernel.launch_in_environment(&launch, addresses) }
}

/// Room for `count` values, in `usual` if they fit.
#[inline]
fn room<'a, T>(
    count: usize,
    usual: &'a mut [MaybeUninit<T>],
    more: &'a mut Vec<T>,
) -> Result<&'a mut [MaybeUninit<T>]> {
    if count <= usual.len() {
        return Ok(&mut usual[..count]);
    }
    more.try_reserve_exact(count)?;
    Ok(&mut more.spare_capacity_mut()[..count])
}

/// The value in the low bytes of a word, which come first on every machine that has these GPUs.
#[inline]
fn pack(parameter: Parameter, arg: &AnyView<'_>) -> Option<u64> {
    let float = || arg.as_float().or(arg.as_int().map(|int| int as f64));
    let address = || arg.as_pointer().map(|pointer| pointer as u64);
    match parameter {
        Parameter::Pointer => address().or(arg.is_none().then_some(0)),
        Parameter::TensorMap => address().filter(|&address| address != 0),
        Parameter::Int(_) => arg.as_int().map(|int| int as u64),
        Parameter::Float(size) => DeviceParameter::Float(size.into()).pack_float(float()?),
        Parameter::BFloat16 => DeviceParameter::BFloat16.pack_float(float()?),
    }
}

fn count_clusters(grid: [u32; 3], cluster: [u32; 3], preferred: [u32; 3]) -> Result<[u32; 3]> {
    if preferred != [1; 3] && preferred != cluster {
        return Err(Error::value(format!(
            "it requires clusters of {cluster:?}, but prefers {preferred:?}"
        )));
    }
    if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
        return Err(Error::value(format!("grid {grid:?} is not made of clusters of {cluster:?}")));
    }
    Ok([0, 1, 2].map(|axis| grid[axis] / cluster[axis]))
}

#[cold]
fn bad_size(arg: &AnyView<'_>) -> Error {
    match arg.as_int() {
        Some(size) => {
            Error::value(format!("{size} is no size of a grid, a block or shared memory"))
        }
        None => {
            Error::wrong_type(format!("a launch's size must be an int, not {}", arg.type_key()))
        }
    }
}

#[cold]
fn bad_argument(at: usize, parameter: Parameter, arg: &AnyView<'_>) -> Error {
    let wanted = match parameter {
        Parameter::Pointer => "a pointer",
        Parameter::TensorMap => "a pointer to a tensor map",
        Parameter::Int(_) => "an int",
        Parameter::Float(_) | Parameter::BFloat16 => "a float",
    };
    Error::wrong_type(format!("argument {at} must be {wanted}, not {}", arg.type_key()))
}
