//! Times calls of one C function that does nothing. Each figure is the thread's CPU time for a
//! call, in the best of many rounds, with the three ways of calling taking turns.

use std::ffi::c_void;
use std::hint::black_box;
use std::process::ExitCode;
use std::ptr::null_mut;
use tenon::sys::{self, TVMFFIAny};
use tenon::{Function, Tensor, Value};

const CALLS: u32 = 200_000;
const ROUNDS: usize = 50;
/// The most nanoseconds that a typed call may add to the C call.
const TARGET: f64 = 5.0;

unsafe extern "C" fn count(
    _: *mut c_void,
    _: *const TVMFFIAny,
    n: i32,
    out: *mut TVMFFIAny,
) -> i32 {
    // SAFETY: the caller gives a result that holds None.
    let out = unsafe { &mut *out };
    out.type_index = sys::index::INT;
    out.payload.v_int64 = n.into();
    0
}

fn thread_nanoseconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}

#[inline(never)]
fn time(call: &mut impl FnMut() -> i64) -> f64 {
    let start = thread_nanoseconds();
    for _ in 0..CALLS {
        black_box(call());
    }
    (thread_nanoseconds() - start) / f64::from(CALLS)
}

/// Prints one row, and says whether it meets the target. C's arguments are laid out beforehand.
fn row(
    name: &str,
    function: &Value,
    args: &[Value],
    mut ours: impl FnMut() -> i64,
    mut upstream: Option<impl FnMut() -> i64>,
) -> bool {
    let mut args: Vec<_> = args.iter().map(|arg| arg.as_raw()).collect();
    let handle = function.as_raw();
    // SAFETY: the function and its arguments are alive, and its result is an int.
    let mut plain = || unsafe {
        let mut result = Value::NONE.into_raw();
        let handle = handle.payload.v_ptr;
        let count = args.len() as i32;
        assert_eq!(sys::TVMFFIFunctionCall(handle, args.as_mut_ptr(), count, &mut result), 0);
        result.payload.v_int64
    };
    assert_eq!(ours(), plain());
    let mut best = [f64::INFINITY; 3];
    for _ in 0..ROUNDS {
        let round =
            [time(&mut plain), time(&mut ours), upstream.as_mut().map_or(f64::INFINITY, time)];
        best = std::array::from_fn(|way| best[way].min(round[way]));
    }
    let [plain, ours, theirs] = best;
    let theirs = upstream.map_or_else(|| "none".into(), |_| format!("{theirs:.1}"));
    println!("| {name} | {plain:.1} | {ours:.1} | {theirs} | {:+.1} |", ours - plain);
    ours - plain < TARGET
}

fn main() -> tenon::Result<ExitCode> {
    let null = null_mut::<c_void>();
    // SAFETY: `count` is a packed function, and needs no context.
    let wrap = unsafe { Function::global("ffi.FunctionFromExternC") }?;
    let ours: Function = wrap.call((null, count as *mut c_void, null))?;
    ours.register("bench.count")?;
    let raw = Value::new(&ours)?;
    let theirs = tvm_ffi::Function::get_global("bench.count").unwrap();
    macro_rules! ours {
        ($($arg:expr),*) => { || ours.call::<i64>(($($arg,)*)).unwrap() };
    }
    macro_rules! theirs {
        ($($arg:expr),*) => { Some(|| theirs.call_tuple(($($arg,)*)).unwrap().try_into().unwrap()) };
    }
    let x = Tensor::from_vec(vec![0f32; 4], &[4])?;
    let their_x = tvm_ffi::Tensor::from_slice(&[0f32; 4], &[4]).unwrap();
    let input = [0f32; 4];
    let mut output = [0f32; 4];
    let text = "a sixteen letter";
    let numbers = [Value::new(1)?, Value::new(2)?, Value::new(0.5)?];
    let tensors = [Value::new(&x)?, Value::new(&x)?, Value::new(&x)?];
    let (n, scale) = black_box((1i64, 0.5f64));

    println!(
        "| Arguments | C, ns | tenon | tvm-ffi | tenon less C |\n| --- | --- | --- | --- | --- |"
    );
    let met = [
        row("None", &raw, &[], ours!(), theirs!()),
        row("Three numbers", &raw, &numbers, ours!(n, n, scale), theirs!(n, n, scale)),
        row(
            "Three tensors",
            &raw,
            &tensors,
            ours!(&x, &x, &x),
            theirs!(&their_x, &their_x, &their_x),
        ),
        row(
            "Three slices",
            &raw,
            &tensors,
            ours!(&input, &input, &mut output),
            None::<fn() -> i64>,
        ),
        row(
            "A 16-byte `&str`",
            &raw,
            &[Value::new(text)?],
            ours!(black_box(text)),
            theirs!(tvm_ffi::String::from(black_box(text))),
        ),
    ];
    Ok(if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
