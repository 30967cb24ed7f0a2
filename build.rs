//! Compiles the C++ exports into the library, and names it as upstream's is named.

/// Wraps the cancellation points of glibc, each in a line that starts `WRAP(Result, name,`.
const WRAPPERS: &str = "src/os/cancellation.cc";

fn main() -> std::io::Result<()> {
    let mut sources = Vec::new();
    for entry in std::fs::read_dir("src/cxx")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cc") {
            sources.push(path);
        }
    }
    sources.sort();
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++17")
        // Inline functions stay private, so that none stands in for a caller's of the same name.
        .flags(["-fvisibility=hidden", "-fvisibility-inlines-hidden", "-Wno-attributes"])
        // A module's header is still read after its destructor has run.
        .flag_if_supported("-fno-lifetime-dse")
        .flag_if_supported("-fno-gnu-unique")
        .warnings_into_errors(std::env::var_os("CI").is_some())
        // Without these, rustc drops or hides what only callers refer to.
        .link_lib_modifier("+whole-archive")
        .link_lib_modifier("+export-symbols");
    build.clone().files(sources).compile("tenon_cxx");
    // An archive of their own, since tests/loom.rs needs them without the rest.
    build.file(WRAPPERS).compile("tenon_cancellation");
    println!("cargo:rerun-if-changed=src/cxx");
    println!("cargo:rerun-if-changed={WRAPPERS}");
    for line in std::fs::read_to_string(WRAPPERS)?.lines() {
        if let Some(name) = line.strip_prefix("WRAP(").and_then(|rest| rest.split(", ").nth(1)) {
            println!("cargo:rustc-link-arg=-Wl,--wrap={name}");
        }
    }
    println!("cargo:rerun-if-env-changed=CI");
    // `nodelete`: objects and thread-exit hooks point into the library, whoever closes it.
    println!(
        "cargo:rustc-cdylib-link-arg=-Wl,-soname,libtvm_ffi.so,-z,nodelete,-Bsymbolic-functions"
    );
    Ok(())
}
