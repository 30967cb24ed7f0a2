//! With the `bundled` feature, builds the runtime for `src/runtime.rs` to embed.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-check-cfg=cfg(embedded)");
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed=TENON_LIBRARY");
    let library = match env::var_os("TENON_LIBRARY").filter(|path| !path.is_empty()) {
        Some(path) => prebuilt(path.into())?,
        None if env::var_os("CARGO_FEATURE__WORKSPACE").is_some() => return Ok(()),
        None => build_runtime()?,
    };
    println!("cargo::rustc-cfg=embedded");
    println!("cargo::rustc-env=TENON_EMBEDDED_LIBRARY={}", library.display());
    Ok(())
}

fn prebuilt(path: PathBuf) -> Result<PathBuf, String> {
    if path.is_absolute() && path.is_file() {
        return Ok(path);
    }
    Err(format!("TENON_LIBRARY must be the absolute path of a file, not {}", path.display()))
}

/// Cargo cannot make one package depend on another's `cdylib`, so this runs a second cargo.
fn build_runtime() -> Result<PathBuf, Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    if !root.join("src/capi").is_dir() {
        return Err("the runtime's source is not beside this crate, as after `cargo vendor`: \
                    set TENON_LIBRARY to a libtvm_ffi.so that is already built"
            .into());
    }
    for input in ["src", "crates/abi", "build.rs", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--locked", "--package=tenon", "--target", &target]);
    cargo.arg("--manifest-path").arg(root.join("Cargo.toml"));
    // The outer cargo holds the lock on its own folders.
    cargo.env("CARGO_TARGET_DIR", &out).env("CARGO_BUILD_BUILD_DIR", &out);
    // The program's flags and lints are not the runtime's, which must catch its own panics.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env("CARGO_PROFILE_RELEASE_PANIC", "unwind");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CI");
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let key = target.to_uppercase().replace('-', "_");
        cargo.env(format!("CARGO_TARGET_{key}_LINKER"), linker);
    }
    // From there it finds the program's own cargo configuration, such as a registry's mirror.
    if !cargo.current_dir(&out).status()?.success() {
        return Err("could not build libtvm_ffi.so, which needs a C++ compiler".into());
    }
    Ok(out.join(target).join("release/libtvm_ffi.so"))
}
