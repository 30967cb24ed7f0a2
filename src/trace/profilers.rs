//! Passes spans on to an attached profiler, as NVTX or ROCTx ranges.

use crate::sync::{NoCancel, OnceCell};
use libloading::os::unix::{Library, RTLD_LAZY};
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr::{self, null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

/// Sought once, at the first span. A profiler is attached when its process starts.
#[inline]
fn attached() -> &'static [(Push, Pop)] {
    static FOUND: OnceCell<Vec<(Push, Pop)>> = OnceCell::new();
    FOUND.get_or_init(|| {
        let _no_cancel = NoCancel::new();
        [nvtx(), roctx()].into_iter().flatten().collect()
    })
}

#[inline]
pub(super) fn push(name: &[u8]) {
    for (push, _) in attached() {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the name is a C string.
        unsafe { push(name.as_ptr()) };
    }
}

#[inline]
pub(super) fn pop() {
    for (_, pop) in attached() {
        // SAFETY: it takes no arguments.
        unsafe { pop() };
    }
}

/// ROCm's profilers load the library that they listen to. It is never closed.
fn roctx() -> Option<(Push, Pop)> {
    // SAFETY: nothing new is loaded, and these are the functions' types.
    unsafe {
        let loaded = ["librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"]
            .into_iter()
            .filter_map(|name| Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD).ok());
        loaded.chain([Library::this()]).find_map(|library| {
            let push = *library.get::<Push>(b"roctxRangePushA").ok()?;
            let pop = *library.get::<Pop>(b"roctxRangePop").ok()?;
            library.into_raw();
            Some((push, pop))
        })
    }
}

/// NVTX has no library. A tool names its own in a variable, and each user of NVTX asks that one
/// to fill in a table of functions. This is the table of the core module, by callback id.
static CORE: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
const RANGE_PUSH_A: usize = 9;
const RANGE_POP: usize = 11;

fn nvtx() -> Option<(Push, Pop)> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    // SAFETY: the user's profiler set the variable, to a library that keeps to NVTX's protocol.
    // It is never closed. A privileged program takes no library from its environment.
    unsafe {
        let path = std::env::var_os("NVTX_INJECTION64_PATH");
        let tool = Library::new(path.filter(|_| libc::getauxval(libc::AT_SECURE) == 0)?).ok()?;
        let initialize = *tool.get::<Initialize>(b"InitializeInjectionNvtx2").ok()?;
        tool.into_raw();
        (initialize(export_table) != 0).then_some(())?;
        let [push, pop] = [RANGE_PUSH_A, RANGE_POP].map(|id| CORE[id].load(Ordering::Acquire));
        let push = std::mem::transmute::<*mut c_void, Option<Push>>(push);
        push.zip(std::mem::transmute::<*mut c_void, Option<Pop>>(pop))
    }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    type Slots = *const Option<&'static AtomicPtr<c_void>>;
    #[repr(C)]
    struct Callbacks(usize, unsafe extern "C" fn(c_int, *mut Slots, *mut c_uint) -> c_int);
    #[repr(C)]
    struct VersionInfo(usize, u32, u32, extern "C" fn(u32));

    /// Tools expect each module to be there, so the five others share slots that nothing reads.
    unsafe extern "C" fn module_table(
        module: c_int,
        table: *mut Slots,
        size: *mut c_uint,
    ) -> c_int {
        static UNUSED: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
        static TABLES: [[Option<&AtomicPtr<c_void>>; 17]; 2] = [slots(&CORE), slots(&UNUSED)];
        /// Id 0 is no function, and a NULL ends the table.
        const fn slots(of: &[AtomicPtr<c_void>; 16]) -> [Option<&AtomicPtr<c_void>>; 17] {
            let (mut slots, mut id) = ([None; 17], 1);
            while id < of.len() {
                slots[id] = Some(&of[id]);
                id += 1;
            }
            slots
        }
        if !(1..=6).contains(&module) {
            return 0;
        }
        // SAFETY: each is NULL or writable.
        unsafe {
            if let Some(table) = table.as_mut() {
                *table = TABLES[usize::from(module != 1)].as_ptr();
            }
            if let Some(size) = size.as_mut() {
                *size = 16;
            }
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
