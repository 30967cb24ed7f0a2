use crate::assert_fails;
use std::sync::{Arc, Mutex};
use tenon::{DataType, Device, Function, Stream, Tensor, TensorMut, TensorRef, TensorView, Value};

#[test]
fn a_slice_arrives_with_its_strides_and_address() {
    let describe = Function::new(|x: TensorView| {
        (x.shape().to_vec(), x.strides().map(<[i64]>::to_vec), x.data_ptr().addr())
    });
    let describe =
        |x| describe.as_ref().unwrap().call::<(Vec<usize>, Vec<i64>, usize)>((x,)).unwrap();
    let data = [0i16; 6];
    let at = data.as_ptr().addr();
    assert_eq!(describe(TensorRef::new(&data, &[2, 3]).unwrap()), (vec![2, 3], vec![3, 1], at));
    assert_eq!(describe(TensorRef::new(&data[..1], &[]).unwrap()), (vec![], vec![], at));
    assert_eq!(
        describe(TensorRef::new(&data, &[1, 1, 1, 1, 1, 1, 2, 3]).unwrap()).1,
        [6, 6, 6, 6, 6, 6, 3, 1]
    );
}

#[test]
fn a_wrong_shape_is_refused() {
    assert_fails(
        TensorMut::new(&mut [0u8; 5], &[2, 3]),
        "ValueError",
        "5 elements do not have the shape [2, 3]",
    );
    assert_fails(Tensor::from_vec(vec![0u8; 0], &[1 << 32, 1 << 32]), "ValueError", "too many");
    assert_fails(
        Tensor::zeros(&[usize::MAX], DataType::F32, Device::CPU),
        "ValueError",
        "too many",
    );
    assert_fails(Tensor::zeros(&[1; 1025], DataType::F32, Device::CPU), "ValueError", "1024");
    assert_fails(Tensor::zeros(&[1 << 60], DataType::BOOL, Device::CPU), "MemoryError", "");
}

#[test]
fn safe_code_sees_no_stale_memory() -> tenon::Result<()> {
    let stream = Stream::new(Device::CPU)?;
    let shape = [1000];
    let dtype = DataType::of::<u8>();
    let ones = Tensor::from_vec(vec![0xffu8; 1000], &shape)?;
    let is_cleared = |make: &dyn Fn() -> tenon::Result<Tensor>| -> tenon::Result<bool> {
        // Leaves dirty blocks of the same size for the allocator to reuse.
        drop([(); 16].map(|()| Stream::new(Device::CPU)?.upload(&ones)));
        Ok(make()?.to_vec::<u8>()? == [0; 1000])
    };
    let never_launched = |make: &dyn Fn() -> tenon::Result<Tensor>| {
        let mut made = None;
        stream.capture(|| make().map(|tensor| made = Some(tensor)))?;
        Ok(made.unwrap())
    };
    assert!(is_cleared(&|| Tensor::zeros(&shape, dtype, Device::CPU))?);
    assert!(is_cleared(&|| stream.zeros(&shape, dtype))?);
    assert!(is_cleared(&|| never_launched(&|| stream.zeros(&shape, dtype)))?);
    assert!(is_cleared(&|| never_launched(&|| stream.upload(&ones)))?);
    assert!(Tensor::zeros(&[0, 3], DataType::F32, Device::CPU)?.view().is_empty());
    Ok(())
}

#[test]
fn a_slice_cannot_be_kept() {
    let keep_tensor = Function::new(|x: Tensor| x).unwrap();
    assert_fails(
        keep_tensor.call::<()>((&[1u8],)),
        "TypeError",
        "expected ffi.Tensor, not DLTensor*",
    );
    let keep_value = Function::new(|x: Value| x).unwrap();
    assert_fails(keep_value.call::<()>((&[1u8],)), "TypeError", "cannot be kept");
    assert_fails(tenon::Object::new("ffi.EnumState", (&[1u8],)), "TypeError", "could keep");
}

#[test]
fn a_vec_outlives_its_owner_if_a_function_keeps_it() -> tenon::Result<()> {
    let kept = Arc::new(Mutex::new(None));
    let slot = Arc::clone(&kept);
    let keep = Function::new(move |x: Tensor| *slot.lock().unwrap() = Some(x))?;
    let x = Tensor::from_vec(vec![1, 2, 3], &[3])?;
    keep.call::<()>((&x,))?;
    let mut copy = x.into_vec::<i32>()?;
    copy.fill(0);
    drop(copy);
    assert_eq!(kept.lock().unwrap().take().unwrap().into_vec::<i32>()?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_vec_that_nobody_else_holds_comes_back_with_no_copy() -> tenon::Result<()> {
    let data = vec![1.0f64; 4];
    let address = data.as_ptr();
    let x = Tensor::from_vec(data, &[2, 2])?;
    assert_fails(x.clone().into_vec::<f32>(), "TypeError", "of float32, not of float64");
    let same = x.into_vec::<f64>()?;
    assert_eq!(same.as_ptr(), address);
    assert!(Tensor::from_vec(Vec::<u8>::new(), &[0, 3])?.to_vec::<u8>()?.is_empty());
    Ok(())
}

#[test]
fn an_owner_is_dropped_once_after_the_last_user() -> tenon::Result<()> {
    let owner = Arc::new(());
    let mut data = [1u32, 2];
    let address = data.as_mut_ptr().cast();
    // SAFETY: `data` outlives every tensor here.
    let wrap = |at| unsafe {
        Tensor::from_raw_parts(at, &[2], DataType::of::<u32>(), Device::CPU, Arc::clone(&owner))
    };
    assert!(wrap(std::ptr::null_mut()).is_err());
    let bytes = wrap(address)?.reinterpret(&[2, 4], DataType::of::<u8>())?;
    assert_eq!(
        (bytes.to_vec::<u8>()?, Arc::strong_count(&owner)),
        (vec![1, 0, 0, 0, 2, 0, 0, 0], 2)
    );
    assert_fails(bytes.reinterpret(&[3], DataType::F32), "ValueError", "the sizes differ");
    drop(bytes);
    assert_eq!(Arc::strong_count(&owner), 1);
    Ok(())
}

#[test]
fn a_view_of_narrow_elements_stays_inside_its_memory() -> tenon::Result<()> {
    let bytes = Tensor::from_vec(vec![1u8, 2], &[2])?;
    // `uint1` takes a byte for each element, where the other narrow types are packed.
    let old_bool = DataType { bits: 1, ..DataType::of::<u8>() };
    assert_fails(bytes.reinterpret(&[16], old_bool), "ValueError", "the sizes differ");
    for (count, dtype) in [(2, old_bool), (16, "int1".parse()?), (3, "int4".parse()?)] {
        let narrow = bytes.reinterpret(&[count], dtype)?;
        assert_eq!(narrow.view().size_in_bytes(), 2);
        assert_eq!(narrow.reinterpret(&[2], bytes.dtype())?.to_vec::<u8>()?, [1, 2]);
    }
    Ok(())
}
