//! `tenon call`: runs one function of a library.

mod arguments;
mod named;
mod progress;
mod save;
mod show;
mod timing;

use crate::Result;
use arguments::Arguments;
use clap::{ArgMatches, Command, arg, value_parser};
use named::{NamedTensor, Tensors};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tenon::{Device, Function, Module, Stream, Tensor, Value};

const ARGUMENT_FORMS: &str = "\
An ARG is one of:
  7, 0x1f, -1.5e3, true, none     a number, a truth value, or None
  FILE.safetensors:NAME           a tensor from a file; NAME may be left out if it has only one
  float32[2,3]                    a new tensor of zeros
  dtype:float16, device:cuda:0    a data type, or a device
  str:TEXT                        a string, as is anything else";

pub fn command() -> Command {
    Command::new("call")
        .about("Run one function of a library")
        .after_help(ARGUMENT_FORMS)
        .arg(arg!(<LIBRARY> "A kernel library").value_parser(value_parser!(PathBuf)))
        .arg(arg!(<FUNCTION> "One that it exports, or a global function"))
        .arg(arg!([ARG]... "The function's arguments"))
        .arg(
            arg!(--device <DEVICE> "Where to run, such as cuda:1 [default: TENON_DEVICE, or cpu]")
                .value_parser(|name: &str| {
                    name.parse::<Device>().map_err(|why| why.message().to_owned())
                }),
        )
        .arg(
            arg!(--save <FILE> "Write the tensor arguments and results to a safetensors file")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(arg!(--time "Then call it again for about a second, and print the time of a call"))
}

/// Keeps clap from taking `-1e-9` or `-inf` for options, by prefixing a NUL, which no real
/// argument can contain.
pub fn mark_negative_numbers(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|subcommand| subcommand != "call") {
        return words;
    }
    for at in 2..words.len() {
        let is_option_value = words[at - 1] == "--save" || words[at - 1] == "--device";
        let text = words[at].to_string_lossy();
        let is_number = text.parse::<f64>().is_ok() || arguments::split_integer(&text).is_some();
        if !is_option_value && text.starts_with('-') && is_number {
            words[at] = format!("\0{text}").into();
        }
    }
    words
}

pub fn run(options: &ArgMatches) -> Result<ExitCode> {
    let device = choose_device(options)?;
    let library = options.get_one::<PathBuf>("LIBRARY").expect("it is required");
    let name = options.get_one::<String>("FUNCTION").expect("it is required");
    let save_path = options.get_one::<PathBuf>("save");
    if save_path.is_some_and(|path| save::is_same_file(path, library)) {
        return Err("--save names the library itself".into());
    }
    // SAFETY: by naming a library and a function, the user trusts them with these arguments.
    let function = unsafe { find_function(library, name) }?;
    let stream = Stream::new(device)?;
    let words = options.get_many::<String>("ARG").unwrap_or_default();
    let words = words.map(|word| word.trim_start_matches('\0'));
    let Arguments { values, mut tensors, inputs } = Arguments::read(words, device)?;

    let failed = |error| format!("{name} failed: {error}");
    let result: Value = stream.call(&function, &values[..]).map_err(failed)?;
    stream.synchronize().map_err(failed)?;

    let mut out = std::io::stdout();
    if let Ok(text) = result.as_str() {
        // The runtime's repr would escape every letter outside ASCII.
        writeln!(out, "{text:?}")?;
    } else if !result.is_none() && result.get::<Tensor>().is_err() {
        writeln!(out, "{result:?}")?;
    }
    collect_tensors("result", &result, 0, &mut tensors)?;
    for NamedTensor { name, tensor, .. } in &tensors.all {
        writeln!(out, "{}: {}", name.escape_debug(), show::tensor(tensor)?)?;
    }
    if let Some(path) = save_path {
        save::save(path, &tensors.all, &inputs)?;
    }
    if options.get_flag("time") {
        let timing = timing::measure(&stream, || stream.call(&function, &values[..]))?;
        writeln!(out, "{timing}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A GPU is used only on request, since a CPU's kernel that does not check its arguments would
/// crash on a GPU's memory.
fn choose_device(options: &ArgMatches) -> Result<Device> {
    if let Some(&device) = options.get_one::<Device>("device") {
        return Ok(device);
    }
    let has_variable = std::env::var_os("TENON_DEVICE").is_some_and(|name| !name.is_empty());
    Ok(if has_variable { Device::preferred()? } else { Device::CPU })
}

/// One of the library's functions, or else a global, which loading the library may register.
///
/// # Safety
/// As for `Module::load` and `Function::global`.
unsafe fn find_function(library: &Path, name: &str) -> Result<Function> {
    // SAFETY: the library and the function are trusted, as this function requires.
    let found =
        unsafe { Module::load(library)?.function(name).or_else(|_| Function::global(name)) };
    found.map_err(|_| {
        let library = library.display();
        format!("{library} has no function {name}; `tenon inspect` lists what it has").into()
    })
}

/// Finds the tensors in a result: `result`, `result.0`, `result.key`.
fn collect_tensors(name: &str, value: &Value, depth: usize, tensors: &mut Tensors) -> Result<()> {
    const MAX_DEPTH: usize = 16;
    if let Ok(tensor) = value.get() {
        tensors.add(name, tensor, None);
        return Ok(());
    }
    for (key, item) in items_of(value) {
        if depth == MAX_DEPTH {
            return Err(format!("the result is nested more than {MAX_DEPTH} deep").into());
        }
        collect_tensors(&format!("{name}.{key}"), &item, depth + 1, tensors)?;
    }
    Ok(())
}

/// The items of a sequence by position, or of a table by key. Empty for anything else.
fn items_of(value: &Value) -> Vec<(String, Value)> {
    if let Ok(items) = value.get::<Vec<Value>>() {
        return items.into_iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect();
    }
    let table: BTreeMap<String, Value> = value.get().unwrap_or_default();
    table.into_iter().collect()
}
