//! Which arguments of a staged call are copied, and in which directions.

use crate::abi::{DLDataType, DLDevice, DLTensor, device_type};
use crate::device::device::Device;
use crate::device::empty::empty_uncaptured;
use crate::device::layout::{View, copy_on_host};
use crate::device::registry::DeviceName;
use crate::error::{Error, Lossy, Result, TryPush};
use crate::signature::{self, Signature};
use crate::tensor::{self, BYTE, Description, Layout, Tensor};
use crate::value::{AnyView, Value};
use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

/// What a function does with a staged argument.
#[derive(Clone, Copy, Default)]
pub(super) struct Direction {
    /// It is copied to the device.
    pub(super) reads: bool,
    /// It is copied back.
    pub(super) writes: bool,
    /// Nobody said so: it is the most that the function could do.
    pub(super) is_assumed: bool,
}

impl Direction {
    const READ: Self = Self { reads: true, writes: false, is_assumed: false };
    const WRITE: Self = Self { reads: false, writes: true, is_assumed: false };
    const READ_WRITE: Self = Self { reads: true, writes: true, is_assumed: false };
}

/// What the caller or the function's signature says of an argument.
#[derive(Clone, Copy)]
enum Declared {
    Nothing,
    AsIs,
    Direction(Direction),
    /// It is written, but its contents go neither way.
    Scratch,
}

// The values of `TenonAccess`.
const AS_IS: u8 = 0;
const READ: u8 = 1;
const WRITE: u8 = 2;
const READ_WRITE: u8 = 3;

impl Declared {
    /// `given` is the caller's `TenonAccess`. A signature knows better what the function does.
    fn of(given: Option<u8>, signature: Option<&Signature>, position: usize) -> Result<Self> {
        use signature::Access::*;
        let declared = signature.map_or(Any, |signature| signature.access(position));
        Ok(match (given, declared) {
            (Some(AS_IS), _) => Self::AsIs,
            (Some(code @ 4..), _) => return refuse(format!("{code} is no access mode")),
            _ if signature.is_some_and(|signature| signature.is_on_host(position)) => Self::AsIs,
            (Some(READ), Out | InOut | Scratch) => {
                return refuse("it is given to be read, and would be written");
            }
            // Safe Rust asks for this, since a function that broke its word would show it
            // uninitialised memory.
            (Some(READ_WRITE), Out | Scratch) => Self::Direction(Direction::READ_WRITE),
            (_, Read) | (Some(READ), Any) => Self::Direction(Direction::READ),
            (_, Out) | (Some(WRITE), Any) => Self::Direction(Direction::WRITE),
            (_, InOut) | (Some(READ_WRITE), Any) => Self::Direction(Direction::READ_WRITE),
            (_, Scratch) => Self::Scratch,
            (None, Any) => Self::Nothing,
        })
    }
}

/// Host memory that an argument lends for `'a`.
pub(super) struct HostArgument<'a> {
    pub(super) view: View<'a>,
    shape: SmallVec<[i64; 4]>,
    dtype: DLDataType,
    pub(super) is_contiguous: bool,
}

impl<'a> HostArgument<'a> {
    fn of_tensor(layout: Layout<'a>) -> Result<Self> {
        let view = View::of(layout)?;
        let is_contiguous = layout.is_contiguous();
        Ok(Self { view, shape: layout.shape.into(), dtype: layout.raw.dtype, is_contiguous })
    }

    fn of_bytes(bytes: &'a [u8]) -> Self {
        Self {
            view: View::of_bytes(bytes),
            shape: smallvec![bytes.len() as i64],
            dtype: BYTE,
            is_contiguous: true,
        }
    }

    pub(super) fn description_on(&self, device: DLDevice) -> Description<'_> {
        Description::new(device, self.dtype, &self.shape)
    }

    pub(super) fn empty_compact(&self) -> Result<Tensor> {
        empty_uncaptured(self.description_on(Device::host().id).layout()?)
    }

    /// A compact copy of what it holds now.
    pub(super) fn pack(&self) -> Result<Tensor> {
        let packed = self.empty_compact()?;
        // SAFETY: the argument is borrowed, and `packed` is new memory of its shape and dtype.
        unsafe { copy_on_host(&self.view, &view(&packed)?) };
        Ok(packed)
    }
}

/// One view of the host's memory. Identical arguments share it, and so share one device buffer.
pub(super) struct Staged<'a> {
    pub(super) host: HostArgument<'a>,
    pub(super) direction: Direction,
    pub(super) positions: Vec<usize>,
    /// Whether it may be written, and shares bytes with another argument.
    pub(super) is_aliased: bool,
    /// The position of another staged argument whose copy would miss or undo its changes.
    pub(super) conflict: Option<usize>,
    /// A compact copy on the host, from before the call.
    pub(super) input: Option<Tensor>,
    /// The same from after. Results stay there until the call has succeeded.
    pub(super) output: Option<Tensor>,
}

impl<'a> Staged<'a> {
    fn new(host: HostArgument<'a>, direction: Direction) -> Self {
        let positions = Vec::new();
        Self {
            host,
            direction,
            positions,
            is_aliased: false,
            conflict: None,
            input: None,
            output: None,
        }
    }

    /// The results to copy back. An aliased argument that did not change has none, since it would
    /// undo what was written through the other.
    pub(super) fn changes(&self) -> Result<Option<&Tensor>> {
        let Some(output) = &self.output else { return Ok(None) };
        if let Some(input) = self.input.as_ref().filter(|_| self.is_aliased)
            && input.host_bytes("compare")? == output.host_bytes("compare")?
        {
            return Ok(None);
        }
        match self.conflict {
            None => Ok(Some(output)),
            Some(conflict) => refuse(format!(
                "cannot stage argument #{}: it was written, and it overlaps argument #{conflict}; \
                 declare one of the two as only read, or pass a copy",
                self.positions[0]
            )),
        }
    }
}

pub(super) fn view(tensor: &Tensor) -> Result<View<'_>> {
    View::of(tensor.layout()?)
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::value(why))
}

/// Decides what becomes of each argument of a call on `device`.
pub(super) fn choose_all<'a>(
    device: &Device,
    args: &'a [AnyView<'_>],
    access: Option<&[u8]>,
    signature: Option<&Signature>,
    is_captured: bool,
) -> Result<Vec<Staged<'a>>> {
    let mut staged = Vec::<Staged>::new();
    let mut known = HashMap::default();
    for (at, arg) in args.iter().enumerate() {
        let declared = Declared::of(access.map(|access| access[at]), signature, at);
        let choice = match declared.and_then(|declared| choose(device, arg, declared)) {
            Ok(Some(_)) if is_captured => refuse("the stream is in a capture"),
            choice => choice,
        };
        let choice = choice.map_err(|why| {
            let kind = arg.type_key();
            let why = Lossy(why.message());
            Error::value(format!("cannot stage argument #{at} ({kind}): {why}"))
        })?;
        let Some((host, direction)) = choice else { continue };
        known.try_reserve(1)?;
        let DLDataType { code, bits, lanes } = host.dtype;
        let identity = (host.view.clone(), host.shape.clone(), (code, bits, lanes));
        let index = *known.entry(identity).or_insert(staged.len());
        if index == staged.len() {
            staged.try_push(Staged::new(host, direction))?;
        }
        let shared = &mut staged[index];
        shared.direction.reads |= direction.reads;
        shared.direction.writes |= direction.writes;
        shared.direction.is_assumed |= direction.is_assumed;
        shared.positions.try_push(at)?;
    }
    Ok(staged)
}

/// The host's memory behind an argument and how it is used, or `None` to pass it as it is.
fn choose<'a>(
    device: &Device,
    arg: &'a AnyView<'_>,
    declared: Declared,
) -> Result<Option<(HostArgument<'a>, Direction)>> {
    let (direction, must_be_writable) = match declared {
        Declared::AsIs => return Ok(None),
        Declared::Nothing => (None, false),
        Declared::Direction(direction) => (Some(direction), direction.writes),
        Declared::Scratch => (Some(Direction::default()), true),
    };
    if let Some(bytes) = arg.as_bytes() {
        if must_be_writable {
            return refuse("bytes cannot be written");
        }
        return Ok(Some((HostArgument::of_bytes(bytes), Direction::READ)));
    }
    let Some(layout) = arg.tensor_layout().transpose()? else {
        let stranded = |tensor: &Value| {
            // SAFETY: the pointers inside an argument are valid for the call.
            let place = unsafe { tensor.view() }.as_dltensor()?.device;
            (!passes_through(device, place)).then_some(place)
        };
        return match tensor::find_in(arg, stranded)? {
            Some(at) => {
                refuse(format!("it is a container that holds a tensor on {}", DeviceName(at)))
            }
            None => Ok(None),
        };
    };
    let raw = layout.raw;
    let is_read_only = arg.downcast::<DLTensor>().is_some_and(|tensor| tensor.is_read_only());
    let passes = passes_through(device, raw.device);
    if !passes && !Device::host().reaches(raw.device) {
        let theirs = DeviceName(raw.device);
        let ours = DeviceName(device.id);
        return refuse(format!("it is on {theirs}, but the stream is on {ours}"));
    }
    if must_be_writable && is_read_only {
        return refuse("it is read-only, and would be written");
    }
    let assumed = Direction { reads: true, writes: !is_read_only && !passes, is_assumed: true };
    let direction = direction.unwrap_or(assumed);
    if direction.writes && View::of(layout)?.overlaps_itself()? {
        return refuse("its elements overlap each other, and it would be written");
    }
    if passes {
        return Ok(None);
    }
    Ok(Some((HostArgument::of_tensor(layout)?, direction)))
}

/// Whether a tensor at `place` is given to the function as it is.
fn passes_through(device: &Device, place: DLDevice) -> bool {
    device.reaches(place) && place.device_type != device_type::CPU
}
