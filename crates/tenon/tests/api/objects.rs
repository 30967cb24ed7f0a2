use crate::assert_fails;
use std::collections::BTreeMap;
use tenon::{Device, Object, Tensor, Type, weights};

#[test]
fn an_object_is_made_and_read_by_name() -> tenon::Result<()> {
    let state = Object::new("ffi.EnumState", ())?;
    assert_eq!(state.type_of()?, Type::find("ffi.EnumState")?);
    assert_eq!(state.get::<Vec<i32>>("entries")?, [0; 0]);
    assert_fails(state.get::<()>("nothing"), "AttributeError", "nothing");
    assert_fails(state.call::<()>("nothing", ()), "AttributeError", "nothing");
    assert_fails(state.set("entries", vec![1]), "AttributeError", "read-only");
    assert_fails(Object::new("ffi.EnumState", (1, 2)), "TypeError", "got 2");
    assert_fails(Object::new("no.Such", ()), "ValueError", "no.Such");
    assert_fails(Type::find("no.Such"), "KeyError", "no.Such");
    Ok(())
}

#[test]
fn safe_code_cannot_make_a_key_that_reads_tensors() -> tenon::Result<()> {
    let tensor = Tensor::from_vec(vec![1u8], &[1])?;
    let key_type = Type::find("ffi.StructuralKey")?;
    let methods = key_type.methods();
    assert!(methods.iter().any(|method| method.name == "__ffi_init__" && method.is_static));
    assert_fails(Object::new("ffi.StructuralKey", (&tensor,)), "TypeError", "no lock");
    assert_fails(key_type.call::<Object>("__ffi_init__", (&tensor,)), "TypeError", "no lock");
    Ok(())
}

#[test]
fn weights_go_to_a_device_and_back() -> tenon::Result<()> {
    let name = format!("größe {}.safetensors", std::process::id());
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let tensors = BTreeMap::from([("w".to_owned(), Tensor::from_vec(vec![1i64, 2], &[1, 2])?)]);
    let notes = BTreeMap::from([("format".to_owned(), "pt".to_owned())]);
    weights::save_with_metadata(&path, &tensors, &notes)?;
    let device = Device::preferred()?;
    let loaded = weights::load(&path, device)?;
    assert_eq!((loaded["w"].device(), loaded["w"].to_vec::<i64>()?), (device, vec![1, 2]));
    assert_eq!(weights::metadata(&path)?, notes);
    std::fs::remove_file(&path).unwrap();
    assert_fails(weights::load(&path, device), "FileNotFoundError", "größe");
    Ok(())
}
