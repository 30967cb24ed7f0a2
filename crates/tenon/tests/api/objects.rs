use crate::assert_fails;
use std::collections::BTreeMap;
use tenon::{Device, Object, Tensor, Type, weights};

#[test]
fn an_object_is_made_and_read_by_name() -> tenon::Result<()> {
    let key = Object::new("ffi.StructuralKey", (vec![1, 2],))?;
    assert_eq!(key.get::<Vec<i32>>("key")?, [1, 2]);
    assert_eq!(key.type_of()?, Type::find("ffi.StructuralKey")?);
    assert_fails(key.get::<()>("nothing"), "AttributeError", "nothing");
    assert_fails(key.call::<()>("nothing", ()), "AttributeError", "nothing");
    assert_fails(key.set("key", 1), "AttributeError", "read-only");
    assert_fails(Object::new("no.Such", ()), "ValueError", "no.Such");
    assert_fails(Type::find("no.Such"), "KeyError", "no.Such");
    assert!(
        key.type_of()?
            .methods()
            .iter()
            .any(|method| method.name == "__ffi_init__" && method.is_static)
    );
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
