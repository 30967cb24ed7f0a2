use crate::assert_fails;
use std::collections::BTreeMap;
use std::ffi::c_void;
use tenon::sys::{DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor};
use tenon::{Function, List, Map, Tensor, TensorMut, TensorRef, Value};

/// Adds x to y.
///
///   Both hold "floats".
#[tenon::export("x: float32[n], inout y: float32[...], bias: float32[1] = None")]
fn add(x: &[f32], mut y: TensorMut<f32>, bias: Option<&[f32]>) -> usize {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += x + bias.map_or(0.0, |bias| bias[0]));
    y.shape().len()
}

#[tenon::export]
pub(crate) fn r#type(
    _map: std::collections::BTreeMap<String, i32>,
    r#in: ::std::primitive::bool,
) -> bool {
    r#in
}

#[tenon::export(signature = "x: float32[_], other: any")]
fn read_beside(x: &[f32], _other: Value) -> f32 {
    x[0]
}

#[tenon::export]
fn write_beside(x: &mut [f32], _other: Value) {
    x[0] = 0.0;
}

/// A symbol of this program, as a function.
macro_rules! symbol {
    ($name:ident) => {{
        unsafe extern "C" {
            fn $name(
                _: *mut c_void,
                _: *const tenon::sys::TVMFFIAny,
                _: i32,
                _: *mut tenon::sys::TVMFFIAny,
            ) -> i32;
        }
        // SAFETY: the symbol is a packed function, and needs no context.
        let wrap = unsafe { Function::global("ffi.FunctionFromExternC") }.unwrap();
        let null = std::ptr::null_mut::<c_void>();
        wrap.call::<Function>((null, $name as *mut c_void, null)).unwrap()
    }};
}

/// Another tensor over the memory of `tensor`.
fn altered(tensor: &Tensor, change: impl FnOnce(&mut DLTensor, &mut u64)) -> Tensor {
    let export = tensor.to_dlpack().unwrap();
    // SAFETY: the export is ours until it is imported, and each caller stays inside the memory.
    unsafe {
        change(&mut (*export).dl_tensor, &mut (*export).flags);
        Tensor::from_dlpack(export).unwrap()
    }
}

#[test]
fn an_export_has_a_signature_and_a_doc() {
    let doc: String = symbol!(__tvm_ffi__doc_add).call(()).unwrap();
    assert_eq!(doc, "Adds x to y.\n\n  Both hold \"floats\".");
    let declared: String = symbol!(__tvm_ffi__signature_add).call(()).unwrap();
    let add = symbol!(__tvm_ffi_add).declare(&declared).unwrap();
    assert_eq!(add.signature().unwrap(), Some(declared));
    assert_eq!(add.call::<usize>((&[1f32], &mut [1f32])).unwrap(), 1);
    let metadata: String = symbol!(__tvm_ffi__metadata_type).call(()).unwrap();
    assert_eq!(
        metadata.replace("\\\"", "'"),
        "{\"type_schema\":\"{'type':'ffi.Function','named_args':{'return':[{'type':'bool'}],'params':\
         [{'type':'ffi.Map','args':[{'type':'ffi.String'},{'type':'int'}]},{'type':'bool'}]}}\"}"
    );
    let args = (BTreeMap::from([("a", 1)]), "x");
    assert_fails(symbol!(__tvm_ffi_type).call::<()>(args), "TypeError", "argument 1 (in): ");
}

#[test]
fn an_export_borrows_slices() {
    let add = symbol!(__tvm_ffi_add);
    let mut y = [1f32; 4];
    let matrix = TensorMut::new(&mut y, &[2, 2]).unwrap();
    assert_eq!(add.call::<usize>((&[1f32, 2.0, 3.0, 4.0], matrix, &[10f32])).unwrap(), 2);
    assert_eq!(y, [12.0, 13.0, 14.0, 15.0]);
    let none = TensorRef::<f32>::new(&[], &[0, 3]).unwrap();
    assert_eq!(add.call::<usize>((none, &mut [0f32; 0], ())).unwrap(), 1);
    assert_fails(
        add.call::<()>((&[1i32], &mut y, ())),
        "TypeError",
        "argument 0 (x): expected a tensor of float32",
    );
}

#[test]
fn an_export_refuses_what_a_slice_cannot_be() {
    static PAIR: [i64; 1] = [2];
    let pair = PAIR.as_ptr().cast_mut();
    let add = symbol!(__tvm_ffi_add);
    let all = Tensor::from_vec(vec![1f32; 4], &[4]).unwrap();
    let part =
        |byte_offset| altered(&all, |raw, _| (raw.shape, raw.byte_offset) = (pair, byte_offset));
    let refuses =
        |x: &Tensor, y: &Tensor, why| assert_fails(add.call::<()>((x, y, ())), "ValueError", why);
    refuses(&all, &all, "argument 1 (y) is written, and overlaps argument 0 (x)");
    refuses(&part(0), &part(4), "overlaps");
    add.call::<()>((part(0), part(8), part(0))).unwrap();
    assert_eq!(all.to_vec::<f32>().unwrap(), [1.0, 1.0, 3.0, 3.0]);

    let other = Tensor::from_vec(vec![1f32; 4], &[4]).unwrap();
    refuses(&other, &altered(&all, |_, flags| *flags = DLPACK_FLAG_BITMASK_READ_ONLY), "read-only");
    refuses(&part(1), &other, "not aligned");
    refuses(&altered(&all, |raw, _| raw.device.device_type = 2), &other, "not in host memory");
    let strided = altered(&all, |raw, _| (raw.shape, raw.strides) = (pair, pair));
    refuses(&strided, &other, "not contiguous");
    assert_eq!(strided.to_vec::<f32>().unwrap(), [1.0, 3.0]);
}

#[test]
fn an_export_refuses_every_other_way_to_a_slices_memory() -> tenon::Result<()> {
    static ONE_TWO_BACK: [i64; 3] = [1, 2, -3];
    let number = |at: usize| (&raw const ONE_TWO_BACK[at]).cast_mut();
    let read = symbol!(__tvm_ffi_read_beside);
    let write = symbol!(__tvm_ffi_write_beside);
    let all = Tensor::from_vec(vec![1f32; 5], &[5])?;
    let element =
        |at: u64| altered(&all, |raw, _| (raw.shape, raw.byte_offset) = (number(0), 4 * at));
    // Elements 3 and 0, in that order.
    let backwards = altered(&all, |raw, _| {
        (raw.shape, raw.strides, raw.byte_offset) = (number(1), number(2), 12);
    });
    let ring = List::new([Map::new([("deep", vec![&backwards])])?])?;
    ring.push(&ring)?;
    for other in [Value::new(&backwards)?, Value::new(&ring)?] {
        for inside in [element(0), element(3)] {
            let why = "argument 0 (x) is borrowed, and overlaps argument 1 (_other), which could";
            assert_fails(read.call::<()>((&inside, &other)), "ValueError", why);
            assert_fails(write.call::<()>((&inside, &other)), "ValueError", "is written, and");
        }
        read.call::<()>((element(4), &other))?;
        write.call::<()>((element(4), &other))?;
    }
    let read_only = altered(&all, |_, flags| *flags = DLPACK_FLAG_BITMASK_READ_ONLY);
    assert_eq!(read.call::<f32>((&all, &read_only))?, 1.0);
    assert_fails(write.call::<()>((&all, &read_only)), "ValueError", "is written, and overlaps");
    ring.remove(1).map(drop)
}
