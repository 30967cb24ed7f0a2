use crate::assert_fails;
use std::error::Error as _;
use std::sync::Arc;
use tenon::{Error, Function, Module, TensorRef, TensorView, Value};

#[test]
fn wrong_arguments_are_named() {
    let add = Function::new(|a: i32, b: Option<i32>| a + b.unwrap_or(10)).unwrap();
    assert_eq!(add.call::<i32>((1, ())).unwrap(), 11);
    assert_fails(add.call::<i32>((1,)), "TypeError", "expected 2 arguments, not 1");
    assert_fails(
        add.call::<i32>((1, "2")),
        "TypeError",
        "argument 1: expected an int, not ffi.String",
    );
    let values = [Value::new(1).unwrap(), Value::new(2).unwrap()];
    assert_eq!(add.call::<i32>(&values[..]).unwrap(), 3);
}

#[test]
fn an_error_crosses_nested_calls_as_itself() {
    let inner = Function::new(|| Err::<(), _>(Error::new("KeyError", "no such\0key"))).unwrap();
    let outer = Function::new(|inner: Function| inner.call::<()>(())).unwrap();
    assert_fails(outer.call::<()>((&inner,)), "KeyError", "no such\0key");
}

#[test]
fn another_error_keeps_its_sources() {
    #[derive(Debug)]
    struct Outer(std::fmt::Error);
    impl std::fmt::Display for Outer {
        fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("outer")
        }
    }
    impl std::error::Error for Outer {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }
    let fails = Function::new(|| Err::<(), _>(Outer(std::fmt::Error))).unwrap();
    let error = fails.call::<()>(()).unwrap_err();
    assert_eq!(error.to_string(), "RuntimeError: outer");
    assert_eq!(error.source().unwrap().to_string(), format!("RuntimeError: {}", std::fmt::Error));
}

#[test]
fn a_panic_is_an_error_and_a_panicking_drop_is_contained() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let state = (Arc::new(()), Bomb);
    let witness = Arc::clone(&state.0);
    let function = Function::new(move |n: i32| {
        let _keep = &state;
        assert!(n > 0, "{n} is not positive");
    });
    let function = function.unwrap();
    assert_fails(function.call::<()>((0,)), "RuntimeError", "panicked: 0 is not positive");
    function.call::<()>((1,)).unwrap();
    drop(function);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn globals_are_shared_between_threads() {
    let double = Function::new(|n: i64| 2 * n).unwrap();
    double.register("test.double").unwrap();
    assert_fails(double.register("test.double"), "RuntimeError", "test.double");
    assert!(Function::global_names().unwrap().contains(&"test.double".into()));
    // SAFETY: the only function that is found is the closure above.
    let find = |name| unsafe { Function::global(name) };
    assert_eq!(double.name().unwrap().as_deref(), Some("test.double"));
    assert_fails(find("test.missing"), "KeyError", "test.missing");
    std::thread::scope(|scope| {
        for n in 0..4 {
            scope.spawn(move || {
                assert_eq!(find("test.double").unwrap().call::<i64>((n,)).unwrap(), 2 * n)
            });
        }
    });
}

#[test]
fn a_bad_path_is_named() {
    // SAFETY: nothing is there to load.
    let load = |path| unsafe { Module::load(path) };
    assert_fails(load("./no such.so"), "RuntimeError", "no such.so");
    assert_fails(load("a\0b.so"), "ValueError", "has a NUL");
}

#[test]
fn a_region_logs_its_calls_until_it_is_dropped() -> tenon::Result<()> {
    let name = format!("calls {}.log", std::process::id());
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    Function::new(|_: &str| ())?.register("test.observed")?;
    let region = tenon::Observe::new().log(&path).filter("test.observed").begin()?;
    // SAFETY: it is the closure above.
    let function = unsafe { Function::global("test.observed") }?;
    function.call::<()>(("inside",))?;
    drop(region);
    function.call::<()>(("outside",))?;
    let log = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(log.contains("inside") && !log.contains("outside"), "{log}");
    assert_fails(tenon::Observe::new().check("spelling").begin(), "ValueError", "spelling");
    Ok(())
}

#[test]
fn a_shared_slice_is_refused_for_a_written_parameter() -> Result<(), Error> {
    let undeclared = Function::variadic(|_| Value::new(()))?;
    for access in ["out", "inout", "scratch"] {
        let function = undeclared.declare(&format!("x: uint8[2], {access} y: uint8[2] = None"))?;
        let x = [1u8, 2];
        let mut y = [0u8; 2];
        // The second round uses what the first has learnt of the signature.
        for _ in 0..2 {
            assert_fails(function.call::<()>((&x, &x)), "ValueError", "y is written");
            let shaped = TensorRef::new(&x, &[2])?;
            assert_fails(function.call::<()>((&x, Some(shaped))), "ValueError", "y is written");
            function.call::<()>((&x, &mut y))?;
            function.call::<()>((&x, None::<&[u8]>))?;
            function.call::<()>((&x,))?;
        }
        // A view that is passed on may be of writable memory.
        let forward = Function::new(move |y: TensorView| function.call::<()>((&x, y)))?;
        forward.call::<()>((&mut y,))?;
    }
    Ok(())
}
