//! Steps from a frame to its caller's.

use super::image::Image;
use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection, X86_64,
};
use std::ffi::{c_int, c_void};

/// A step larger than this is more likely a switch of stacks, which the system's unwinder handles.
const MAX_FRAME_BYTES: usize = 1 << 20;
/// Bounds a walk by the system's unwinder.
const MAX_SYSTEM_FRAMES: usize = 4096;

/// How to leave an x86-64 frame from one address in it: the usual cases of DWARF's unwind tables.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// The caller's stack pointer is `size` above this frame's stack pointer or frame pointer.
    Frame {
        from_frame_pointer: bool,
        size: isize,
        saved_frame_pointer: Option<isize>,
    },
    Outermost,
    /// A signal's frame, generated code, or anything else unusual.
    Other,
}

impl Rule {
    pub(super) fn at(address: usize, image: Option<Image>) -> Self {
        let image = image.filter(|image| cfg!(target_arch = "x86_64") && image.unwind_index != 0);
        image.and_then(|image| Self::read(address as u64, image)).unwrap_or(Self::Other)
    }

    fn read(address: u64, image: Image) -> Option<Self> {
        // SAFETY: the tables lie in the image, which has a frame on this stack. They do not say
        // where they end, so the image's end stands in; only their own bytes are read.
        let from = |start: usize| unsafe {
            let length = image.end.checked_sub(start)?;
            image.contains(start).then(|| std::slice::from_raw_parts(start as *const u8, length))
        };
        let bases = BaseAddresses::default().set_eh_frame_hdr(image.unwind_index as u64);
        let index =
            EhFrameHdr::new(from(image.unwind_index)?, NativeEndian).parse(&bases, 8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let (bases, tables) =
            (bases.set_eh_frame(start), EhFrame::new(from(start as usize)?, NativeEndian));
        let entry = index
            .table()?
            .fde_for_address(&tables, &bases, address, EhFrame::cie_from_offset)
            .ok()?;
        let mut context = Box::new(UnwindContext::new());
        let row = entry.unwind_info_for_address(&tables, &bases, &mut context, address).ok()?;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        if entry.is_signal_trampoline() || ![X86_64::RSP, X86_64::RBP].contains(&register) {
            return None;
        }
        let saved_frame_pointer = match row.register(X86_64::RBP) {
            RegisterRule::Offset(offset) => Some(offset as isize),
            RegisterRule::Undefined | RegisterRule::SameValue => None,
            _ => return None,
        };
        match row.register(X86_64::RA) {
            RegisterRule::Offset(-8) => Some(Self::Frame {
                from_frame_pointer: register == X86_64::RBP,
                size: offset as isize,
                saved_frame_pointer,
            }),
            RegisterRule::Undefined => Some(Self::Outermost),
            _ => None,
        }
    }
}

pub(super) struct Registers {
    address: usize,
    stack_pointer: usize,
    frame_pointer: usize,
}

pub(super) enum Step {
    Caller,
    End,
    Unsupported,
}

impl Registers {
    /// The calling function's registers, which describe its frame until it returns.
    #[inline(always)]
    pub(super) fn here() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        {
            let (address, stack_pointer, frame_pointer);
            // SAFETY: only copies registers.
            unsafe {
                std::arch::asm!(
                    "mov rdx, rbp", "mov rcx, rsp", "lea rax, [rip]",
                    out("rdx") frame_pointer, out("rcx") stack_pointer, out("rax") address,
                    options(nomem, preserves_flags),
                );
            }
            Some(Self { address, stack_pointer, frame_pointer })
        }
        #[cfg(not(target_arch = "x86_64"))]
        None
    }

    pub(super) fn address(&self) -> usize {
        self.address
    }

    /// # Safety
    /// These are the registers of a live frame of this thread, and `rule` is for their address.
    pub(super) unsafe fn step(&mut self, rule: Rule) -> Step {
        let (from_frame_pointer, size, saved_frame_pointer) = match rule {
            Rule::Frame { from_frame_pointer, size, saved_frame_pointer } => {
                (from_frame_pointer, size, saved_frame_pointer)
            }
            Rule::Outermost => return Step::End,
            Rule::Other => return Step::Unsupported,
        };
        let base = if from_frame_pointer { self.frame_pointer } else { self.stack_pointer };
        let top = base.wrapping_add_signed(size);
        if !(8..MAX_FRAME_BYTES).contains(&top.wrapping_sub(self.stack_pointer)) {
            return Step::Unsupported;
        }
        // SAFETY: the rule says that the frame keeps a register at this offset.
        let saved =
            |offset| unsafe { (top.wrapping_add_signed(offset) as *const usize).read_unaligned() };
        self.frame_pointer = saved_frame_pointer.map_or(self.frame_pointer, saved);
        (self.address, self.stack_pointer) = (saved(-8), top);
        if self.address == 0 { Step::End } else { Step::Caller }
    }
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(frame: *mut c_void, data: *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_FindEnclosingFunction(address: usize) -> usize;
}

/// This thread's return addresses, from the system's unwinder, which is slow but knows every case.
pub(super) fn by_system() -> Vec<usize> {
    unsafe extern "C" fn visit(frame: *mut c_void, data: *mut c_void) -> c_int {
        // SAFETY: `frame` is the unwinder's own, and `data` is the vector below.
        let (address, found) = unsafe { (_Unwind_GetIP(frame), &mut *data.cast::<Vec<usize>>()) };
        found.extend((address != 0).then_some(address));
        (found.len() == MAX_SYSTEM_FRAMES).into()
    }
    let mut found = Vec::new();
    // SAFETY: `visit` receives the vector that it expects.
    unsafe { _Unwind_Backtrace(visit, (&raw mut found).cast()) };
    found
}

/// Where the function that holds `address` starts, or 0 if it has no unwind table.
pub(super) fn function_start(address: usize) -> usize {
    // SAFETY: only searches tables. It expects a return address, and looks one byte before it.
    unsafe { _Unwind_FindEnclosingFunction(address.wrapping_add(1)) }
}
