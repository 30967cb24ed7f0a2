//! Calls a kernel from Rust: `cargo run -- LIBTVM_FFI KERNEL_LIBRARY`

use libloading::Library;
use std::error::Error;
use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Packed = unsafe extern "C" fn(Handle, *const Any, i32, *mut Any) -> i32;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FLOAT: u64 = 3;
const DLTENSOR_PTR: u64 = 7;
const FUNCTION: u64 = 68;

/// `TVMFFIAny`: the type index, then the payload.
#[repr(C)]
struct Any(u64, u64);

#[repr(C)]
struct DLTensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Text(*const u8, usize);

#[repr(C)]
struct ErrorObject {
    header: [u64; 3],
    kind_and_message: [Text; 2],
}

/// The functions that this program uses, as `tenon/tenon.h` declares them.
struct Tenon {
    load: unsafe extern "C" fn(*const c_char, *mut Handle) -> i32,
    get: unsafe extern "C" fn(Handle, *const c_char, *mut Handle) -> i32,
    create: unsafe extern "C" fn(Handle, Packed, *const c_void, *mut Handle) -> i32,
    call: Packed,
    take_error: unsafe extern "C" fn(*mut *mut ErrorObject),
    release: unsafe extern "C" fn(Handle) -> i32,
}

impl Tenon {
    fn open(path: &str) -> Result<Self> {
        // SAFETY: the types are the header's, and the library stays loaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self {
                load: *library.get(b"TenonModuleLoad")?,
                get: *library.get(b"TenonModuleGetFunction")?,
                create: *library.get(b"TVMFFIFunctionCreate")?,
                call: *library.get(b"TVMFFIFunctionCall")?,
                take_error: *library.get(b"TVMFFIErrorMoveFromRaised")?,
                release: *library.get(b"TVMFFIObjectDecRef")?,
            })
        }
    }

    fn check(&self, status: i32) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut error = null_mut();
        // SAFETY: the error is ours once taken, and its texts are copied before its release.
        unsafe {
            (self.take_error)(&mut error);
            let texts = &error.as_ref().ok_or("no error was raised")?.kind_and_message;
            let texts = texts.each_ref().map(|text| std::slice::from_raw_parts(text.0, text.1));
            let message = texts.map(String::from_utf8_lossy).join(": ");
            (self.release)(error.cast());
            Err(message.into())
        }
    }

    /// # Safety
    /// Both handles are live functions, and `kernel` returns no object.
    unsafe fn map<T>(&self, kernel: Handle, data: &mut [T], code: u8, f: Handle) -> Result<()> {
        let x = DLTensor {
            data: data.as_mut_ptr().cast(),
            device: [1, 0], // the CPU
            ndim: 1,
            code,
            bits: u8::try_from(8 * size_of::<T>())?,
            lanes: 1,
            shape: &i64::try_from(data.len())?,
            strides: null(),
            byte_offset: 0,
        };
        let args = [Any(DLTENSOR_PTR, &raw const x as u64), Any(FUNCTION, f as u64)];
        // SAFETY: the arguments outlive the call.
        self.check(unsafe { (self.call)(kernel, args.as_ptr(), 2, &mut Any(0, 0)) })
    }
}

unsafe extern "C" fn square(_: Handle, args: *const Any, _: i32, result: *mut Any) -> i32 {
    // SAFETY: the kernel passes one float, and a place for the result.
    unsafe { *result = Any(FLOAT, f64::from_bits((*args).1).powi(2).to_bits()) };
    0
}

fn main() -> Result<()> {
    let [_, library, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: host LIBTVM_FFI KERNEL_LIBRARY".into());
    };
    let (tenon, path) = (Tenon::open(library)?, CString::new(path.as_str())?);
    let [mut module, mut kernel, mut f] = [null_mut(); 3];
    // SAFETY: each handle is used between its creation and its one release.
    unsafe {
        tenon.check((tenon.load)(path.as_ptr(), &mut module))?;
        tenon.check((tenon.get)(module, c"map".as_ptr(), &mut kernel))?;
        tenon.check((tenon.create)(null_mut(), square, null(), &mut f))?;

        let mut floats = [1.0_f32, 2.0, 3.0];
        tenon.map(kernel, &mut floats, 2, f)?; // kDLFloat
        println!("{} {} {}", floats[0], floats[1], floats[2]);

        if let Err(error) = tenon.map(kernel, &mut [1_i32, 2, 3], 0, f) {
            println!("{error}");
        }
        for handle in [f, kernel, module] {
            (tenon.release)(handle);
        }
    }
    Ok(())
}
