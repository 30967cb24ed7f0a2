//! Passes spans on to an attached profiler, as NVTX or ROCTx ranges.

use crate::os::{self, Binding, Library};
use crate::sync::OnceCell;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::mem::{MaybeUninit, transmute};
use std::path::Path;
use std::ptr::{self, null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

/// A profiler's functions that begin and end a range on this thread.
struct Profiler {
    push: Push,
    pop: Pop,
}

/// Sought once, at the first span. A profiler is attached when its process starts.
#[inline]
fn attached() -> &'static [Profiler] {
    static ATTACHED: OnceCell<Vec<Profiler>> = OnceCell::new();
    ATTACHED.get_or_init(|| os::uncancellable(|| nvtx().into_iter().chain(roctx()).collect()))
}

#[inline]
pub(super) fn push(name: &[u8]) {
    for profiler in attached() {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the name is a C string.
        os::uncancellable(|| unsafe { (profiler.push)(name.as_ptr()) });
    }
}

#[inline]
pub(super) fn pop() {
    for profiler in attached() {
        // SAFETY: the function takes no arguments.
        os::uncancellable(|| unsafe { (profiler.pop)() });
    }
}

/// ROCm's profilers load the library that they listen to.
fn roctx() -> Option<Profiler> {
    let names = ["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"].map(Path::new);
    let loaded = names.into_iter().filter_map(Library::already_loaded);
    // SAFETY: `Push` and `Pop` are these two functions' types.
    loaded.chain([Library::GLOBAL]).find_map(|library| unsafe {
        let push = library.function("roctxRangePushA")?;
        let pop = library.function("roctxRangePop")?;
        Some(Profiler { push, pop })
    })
}

/// NVTX has no library. A tool names its own in a variable, and each user of NVTX asks that one
/// to fill in a table of functions. This is the table of the core module, by callback id.
static CORE: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
const RANGE_PUSH_A: usize = 9;
const RANGE_POP: usize = 11;

fn nvtx() -> Option<Profiler> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    if os::is_privileged() {
        return None;
    }
    let path = std::env::var_os("NVTX_INJECTION64_PATH")?;
    // SAFETY: the user's profiler set the variable, to a library that keeps to NVTX's protocol.
    unsafe {
        let tool = Library::open(path.as_ref(), Binding::OnFirstCall).ok()?;
        let initialize = tool.function::<Initialize>("InitializeInjectionNvtx2")?;
        if initialize(export_table) == 0 {
            return None;
        }
        let slot = |id: usize| CORE[id].load(Ordering::Acquire);
        let push = transmute::<*mut c_void, Option<Push>>(slot(RANGE_PUSH_A))?;
        let pop = transmute::<*mut c_void, Option<Pop>>(slot(RANGE_POP))?;
        Some(Profiler { push, pop })
    }
}

/// What a tool calls to get each of the structs of NVTX's protocol, by its id.
extern "C" fn export_table(id: u32) -> *const c_void {
    type Slots = *const Option<&'static AtomicPtr<c_void>>;
    type Output<'a, T> = Option<&'a mut MaybeUninit<T>>;
    #[repr(C)]
    struct Callbacks {
        struct_size: usize,
        module_table: extern "C" fn(c_int, Output<'_, Slots>, Output<'_, c_uint>) -> c_int,
    }
    #[repr(C)]
    struct VersionInfo {
        struct_size: usize,
        version: u32,
        reserved: u32,
        note_tool_version: extern "C" fn(u32),
    }
    const CALLBACKS_ID: u32 = 1;
    const VERSION_ID: u32 = 3;
    const CORE_MODULE: c_int = 1;
    const LAST_MODULE: c_int = 6;

    /// Tools expect each module to be there, so the five others share slots that nothing reads.
    extern "C" fn module_table(
        module: c_int,
        table: Output<'_, Slots>,
        size: Output<'_, c_uint>,
    ) -> c_int {
        static UNUSED: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
        static CORE_SLOTS: [Option<&AtomicPtr<c_void>>; 17] = slots(&CORE);
        static UNUSED_SLOTS: [Option<&AtomicPtr<c_void>>; 17] = slots(&UNUSED);
        /// Id 0 is no function, and a NULL ends the table.
        const fn slots(of: &[AtomicPtr<c_void>; 16]) -> [Option<&AtomicPtr<c_void>>; 17] {
            let mut slots = [None; 17];
            let mut id = 1;
            while id < of.len() {
                slots[id] = Some(&of[id]);
                id += 1;
            }
            slots
        }
        if !(CORE_MODULE..=LAST_MODULE).contains(&module) {
            return 0;
        }
        if let Some(table) = table {
            let slots = if module == CORE_MODULE { &CORE_SLOTS } else { &UNUSED_SLOTS };
            table.write(slots.as_ptr());
        }
        if let Some(size) = size {
            size.write(16);
        }
        1
    }
    extern "C" fn note_tool_version(_: u32) {}

    static CALLBACKS: Callbacks = Callbacks { struct_size: size_of::<Callbacks>(), module_table };
    static VERSION: VersionInfo = VersionInfo {
        struct_size: size_of::<VersionInfo>(),
        version: 3,
        reserved: 0,
        note_tool_version,
    };
    match id {
        CALLBACKS_ID => ptr::from_ref(&CALLBACKS).cast(),
        VERSION_ID => ptr::from_ref(&VERSION).cast(),
        _ => null(),
    }
}
