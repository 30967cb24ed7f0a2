//! Calls a kernel from Rust: cargo run -- KERNEL_LIBRARY

use tenon::{Function, Module};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: host KERNEL_LIBRARY")?;
    // SAFETY: `map` is declared, and writes only its first argument.
    let map = unsafe { Module::load(path) }?.function("map")?;
    let square = Function::new(|x: f64| x * x)?;

    let mut data = [1.0f32, 2.0, 3.0];
    map.call::<()>((&mut data, &square))?;
    println!("{} {} {}", data[0], data[1], data[2]);

    if let Err(error) = map.call::<()>((&mut [1i32, 2, 3], &square)) {
        println!("{error}");
    }
    Ok(())
}
