//! Passes spans on to an attached profiler, as NVTX or ROCTx ranges.

use crate::os::{self, Binding, Library};
use crate::sync::OnceCell;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr::{self, null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

/// Sought once, at the first span. A profiler is attached when its process starts.
#[inline]
fn attached() -> &'static [(Push, Pop)] {
    static FOUND: OnceCell<Vec<(Push, Pop)>> = OnceCell::new();
    FOUND.get_or_init(|| os::uncancellable(|| nvtx().into_iter().chain(roctx()).collect()))
}

#[inline]
pub(super) fn push(name: &[u8]) {
    for (push, _) in attached() {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the name is a C string.
        os::uncancellable(|| unsafe { push(name.as_ptr()) });
    }
}

#[inline]
pub(super) fn pop() {
    for (_, pop) in attached() {
        // SAFETY: it takes no arguments.
        os::uncancellable(|| unsafe { pop() });
    }
}

/// ROCm's profilers load the library that they listen to.
fn roctx() -> Option<(Push, Pop)> {
    let names = ["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"].map(Path::new);
    let loaded = names.into_iter().filter_map(Library::already_loaded);
    // SAFETY: these are the functions' types.
    loaded.chain([Library::GLOBAL]).find_map(|library| unsafe {
        library.function("roctxRangePushA").zip(library.function("roctxRangePop"))
    })
}

/// NVTX has no library. A tool names its own in a variable, and each user of NVTX asks that one
/// to fill in a table of functions. This is the table of the core module, by callback id.
static CORE: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
const RANGE_PUSH_A: usize = 9;
const RANGE_POP: usize = 11;

fn nvtx() -> Option<(Push, Pop)> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let path = std::env::var_os("NVTX_INJECTION64_PATH").filter(|_| !os::is_privileged())?;
    // SAFETY: the user's profiler set the variable, to a library that keeps to NVTX's protocol.
    unsafe {
        let tool = Library::open(path.as_ref(), Binding::OnFirstCall).ok()?;
        let initialize = tool.function::<Initialize>("InitializeInjectionNvtx2")?;
        (initialize(export_table) != 0).then_some(())?;
        let [push, pop] = [RANGE_PUSH_A, RANGE_POP].map(|id| CORE[id].load(Ordering::Acquire));
        let push = std::mem::transmute::<*mut c_void, Option<Push>>(push);
        push.zip(std::mem::transmute::<*mut c_void, Option<Pop>>(pop))
    }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    type Slots = *const Option<&'static AtomicPtr<c_void>>;
    type Output<'a, T> = Option<&'a mut MaybeUninit<T>>;
    #[repr(C)]
    struct Callbacks(usize, extern "C" fn(c_int, Output<'_, Slots>, Output<'_, c_uint>) -> c_int);
    #[repr(C)]
    struct VersionInfo(usize, u32, u32, extern "C" fn(u32));

    /// Tools expect each module to be there, so the five others share slots that nothing reads.
    extern "C" fn module_table(
        module: c_int,
        table: Output<'_, Slots>,
        size: Output<'_, c_uint>,
    ) -> c_int {
        static UNUSED: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
        static TABLES: [[Option<&AtomicPtr<c_void>>; 17]; 2] = [slots(&CORE), slots(&UNUSED)];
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
        if !(1..=6).contains(&module) {
            return 0;
        }
        if let Some(table) = table {
            table.write(TABLES[usize::from(module != 1)].as_ptr());
        }
        if let Some(size) = size {
            size.write(16);
        }
        1
    }
    extern "C" fn note_tool_version(_: u32) {}

    static CALLBACKS: Callbacks = Callbacks(size_of::<Callbacks>(), module_table);
    static VERSION: VersionInfo = VersionInfo(size_of::<VersionInfo>(), 3, 0, note_tool_version);
    match id {
        1 => ptr::from_ref(&CALLBACKS).cast(),
        3 => ptr::from_ref(&VERSION).cast(),
        _ => null(),
    }
}
