use crate::assert_fails;
use std::path::PathBuf;
use std::sync::mpsc;
use tenon::weights::{self, Slice, Weights};
use tenon::{DataType, Device, Tensor};

/// A file whose tensor `w` is 0 to 11, in three rows.
fn saved(test: &str) -> tenon::Result<PathBuf> {
    let name = format!("{test}-{}.safetensors", std::process::id());
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    weights::save(&path, [("w", &Tensor::from_vec((0..12).collect::<Vec<i32>>(), &[3, 4])?)])?;
    Ok(path)
}

#[test]
fn slices_are_read_into_new_tensors_and_into_views() -> tenon::Result<()> {
    let path = saved("slices")?;
    let device = Device::preferred()?;
    let (sender, reports) = mpsc::channel();
    let report = move |done, total| sender.send((done, total)).unwrap();
    let checkpoint = Weights::open(&path)?.with_progress(report)?;
    assert_eq!(checkpoint.keys()?, ["w"]);
    assert_eq!(checkpoint.dtype("w")?, DataType::of::<i32>());
    assert_eq!(checkpoint.file("w")?, path);
    std::fs::remove_file(path).unwrap();

    let corners = [Slice::new(0, 0..3).step_by(-2), Slice::new(1, 0..4).step_by(3)];
    assert_eq!(checkpoint.read("w", &corners, device)?.to_vec::<i32>()?, [8, 11, 0, 3]);
    assert_eq!(reports.try_recv(), Ok((16, 16)));
    let fused = Tensor::zeros(&[2, 3], DataType::of::<i32>(), device)?;
    checkpoint.read_into("w", &corners, &fused.slice(1, 1..)?)?;
    assert_eq!(fused.to_vec::<i32>()?, [0, 8, 11, 0, 0, 3]);

    assert_fails(checkpoint.shape("v"), "KeyError", "`v`");
    assert_fails(
        checkpoint.read("w", &[Slice::new(usize::MAX, 0..1)], device),
        "IndexError",
        "axis",
    );
    assert_fails(fused.reshape(&[usize::MAX]), "ValueError", "numbers of elements");
    Ok(())
}

#[test]
fn loaded_weights_survive_a_rewrite_of_their_file() -> tenon::Result<()> {
    let path = saved("rewritten")?;
    let loaded = weights::load(&path, Device::CPU)?;
    std::fs::write(&path, b"shorter").unwrap();
    assert_eq!(loaded["w"].select(0, 2)?.to_vec::<i32>()?, [8, 9, 10, 11]);
    std::fs::remove_file(path).unwrap();
    Ok(())
}
