//! What must hold for any input to each of our parsers. `scripts/fuzz` searches for inputs that
//! break it, and the test below replays the samples and findings in `tests/fuzz/`.

use crate::convert::IntoAny;
use crate::error::Result;
use crate::module::{blob, elf};
use crate::signature::Signature;
use crate::tvm_runtime::gpu::payload;
use crate::value::Any;
use crate::{device, device_code, dtype, json, serialize, weights};
use std::io::Cursor;

/// Says whether the parser accepted the input.
type Target = fn(&[u8]) -> bool;

const TARGETS: [(&str, Target); 10] = [
    ("dtype", dtype_text),
    ("signature", signature_text),
    ("json", json_text),
    ("graph", graph_text),
    ("blob", library_blob),
    ("elf", shared_library),
    ("image", kernel_image),
    ("payload", gpu_payload),
    ("weights", weights_header),
    ("dump", |input| crate::observe::read_for_fuzzing(input).is_ok()),
];

/// Whatever `read` accepts can be written, and what is written is read and written unchanged.
fn settles<T>(input: &[u8], read: fn(&[u8]) -> Result<T>, write: fn(T) -> Result<Any>) -> bool {
    let Ok(value) = read(input) else { return false };
    let first = write(value).expect("what was read can be written");
    let first = first.as_str().expect("text is written");
    let second = read(first).and_then(write).expect("what was written can be read");
    assert_eq!(Some(first), second.as_str());
    true
}

fn dtype_text(input: &[u8]) -> bool {
    settles(input, dtype::parse, dtype::name)
}

fn signature_text(input: &[u8]) -> bool {
    let Ok(signature) = Signature::parse(input) else { return false };
    signature.describe().expect("what was read can be described");
    // The usual spelling has more spaces, and so may pass the limit on length.
    let usual = signature.to_string();
    assert!(usual.len() > 8192 || Signature::parse(usual.as_bytes()).unwrap() == signature);
    let _ = signature.verify(b"f", &[1.into(), 0.5.into(), true.into()]);
    true
}

fn json_text(input: &[u8]) -> bool {
    settles(input, json::parse, |value| json::stringify(&value, 1).into_any())
}

fn graph_text(input: &[u8]) -> bool {
    let is_read_as_tree = json::parse(input).and_then(|tree| serialize::from_tree(&tree)).is_ok();
    let write = |value: Any| serialize::to_text(&value, &Any::NONE).into_any();
    assert_eq!(settles(input, serialize::from_text, write), is_read_as_tree);
    is_read_as_tree
}

fn library_blob(input: &[u8]) -> bool {
    let Ok(entries) = blob::parse(input) else { return false };
    assert!(entries.iter().flat_map(|entry| &entry.imports).all(|&import| import < entries.len()));
    !entries.is_empty()
}

fn shared_library(input: &[u8]) -> bool {
    let file = object::ReadCache::new(Cursor::new(input));
    assert!(
        elf::imports(&file).into_iter().flatten().all(|import| import.name.len() < input.len())
    );
    elf::needed_length(&file).is_some_and(|needed| needed <= input.len() as u64)
}

/// An image that is whole still is with padding after it.
fn kernel_image(input: &[u8]) -> bool {
    assert!(device_code::kernels(input).is_sorted_by_key(|kernel| &kernel.name));
    if let Some(format) = device_code::Format::of(input) {
        assert!(format.architectures(input).iter().all(|name| !name.is_empty()));
        assert!(format.oldest_driver(input).is_none() || format.is_nvidia());
    }
    // The allocator aligns a buffer of this size as the check needs.
    let padded = [input, &[0; 16]].concat();
    let is_whole = device::check_image(&padded[..input.len()]).is_ok();
    assert!(!is_whole || device::check_image(&padded).is_ok());
    is_whole
}

fn gpu_payload(input: &[u8]) -> bool {
    let mut parsed =
        [&b"cuda"[..], b"hip"].into_iter().flat_map(|kind| payload::parse(kind, input));
    parsed.any(|payload| payload.kernels.iter().try_for_each(|kernel| kernel.check()).is_ok())
}

/// Each tensor of a header that is accepted lies inside the file.
fn weights_header(input: &[u8]) -> bool {
    let Ok((header, start)) = weights::header::read("fuzzed".as_ref(), input, input.len() as u64)
    else {
        return false;
    };
    let data = &input[start as usize..];
    assert!(header.tensors().values().all(|info| info.data_offsets.1 <= data.len()));
    true
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static CHOSEN: std::sync::LazyLock<Target> = std::sync::LazyLock::new(|| {
        let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
        TARGETS.iter().find(|target| target.0 == name).expect("FUZZ_TARGET names a target").1
    });
    CHOSEN(input);
});

#[test]
fn samples_are_accepted_or_refused_as_their_names_say() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz").join(name);
        let samples: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap()).collect();
        assert!(!samples.is_empty(), "{name} has no samples");
        for sample in samples {
            let is_valid = !sample.file_name().to_string_lossy().starts_with("refused-");
            assert_eq!(target(&std::fs::read(sample.path()).unwrap()), is_valid, "{sample:?}");
        }
    }
}
