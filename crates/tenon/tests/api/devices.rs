use crate::assert_fails;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use tenon::{
    DataType, Device, Error, Event, Function, Image, Launch, List, Result, Stream, Tensor,
    TensorView,
};

fn stream() -> Stream {
    Stream::new(Device::preferred().unwrap()).unwrap()
}

#[test]
fn events_order_two_streams() -> Result<()> {
    let first = stream();
    let second = stream();
    let start = Event::new(first.device())?;
    let ready = Event::new(first.device())?;
    let x = Tensor::zeros(&[3], DataType::of::<i16>(), first.device())?;
    start.record(&first)?;
    first.fill(&x, -2i16)?;
    ready.record(&first)?;
    second.wait(&ready)?;
    assert_eq!(second.download::<i16>(&x)?, [-2; 3]);
    ready.synchronize()?;
    assert!(ready.is_done()? && second.is_idle()? && ready.duration_since(&start).is_ok());
    assert_fails(first.fill(&x, 1u16), "TypeError", "of int16 with a value of uint16");
    assert!(first.device().properties()?.get::<String>("name")?.is_some());
    Ok(())
}

#[test]
fn a_function_sees_its_stream_and_allocates_there() -> Result<()> {
    let stream = stream();
    let function = Function::new(|device: Device| -> Result<_> {
        // SAFETY: its elements are never read.
        Ok((tenon::env::stream(device)?, unsafe {
            tenon::env::empty(&[2], DataType::F32, device)
        }?))
    })?;
    let (native, made): (*mut std::ffi::c_void, Tensor) =
        stream.call(&function, (stream.device(),))?;
    assert_eq!((native, made.device()), (stream.native()?, stream.device()));
    Ok(())
}

#[test]
fn a_wrapped_stream_keeps_its_owner() -> Result<()> {
    let stream = stream();
    let owner = Arc::new(());
    // SAFETY: the owner holds the stream whose handle this is.
    let wrapped = unsafe {
        Stream::from_native(stream.device(), stream.native()?, (stream, Arc::clone(&owner)))
    }?;
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(wrapped);
    assert_eq!(Arc::strong_count(&owner), 1);
    Ok(())
}

#[test]
fn a_staged_call_writes_back_only_what_was_lent_for_writing() -> Result<()> {
    static CONSTANT: [f32; 2] = [1.0, 1.0];
    let stream = stream();
    let inner = stream.clone();
    let set_all = Function::variadic(move |args| {
        for arg in args {
            let x = TensorView::new(arg)?;
            assert_eq!(x.device(), inner.device());
            // SAFETY: the staged call keeps this memory until it has waited for the stream.
            let x = unsafe {
                Tensor::from_raw_parts(x.data_ptr(), x.shape(), x.dtype(), x.device(), ())
            }?;
            inner.fill(&x, 9f32)?;
        }
        Ok(tenon::Value::NONE)
    })?;
    let mut slice = [0f32; 2];
    let tensor = Tensor::from_vec(vec![0f32; 2], &[2])?;
    stream.call_staged::<()>(&set_all, (&CONSTANT, &mut slice, &tensor))?;
    assert_eq!((CONSTANT, slice, tensor.to_vec::<f32>()?), ([1.0; 2], [9.0; 2], vec![9.0; 2]));
    let captured = stream.capture(|| stream.call_staged(&set_all, (&mut slice,)));
    assert!(captured.unwrap_err().message().contains("capture"));
    Ok(())
}

#[test]
fn a_graph_replays_and_keeps_its_tensors() -> Result<()> {
    let stream = stream();
    let device = stream.device();
    let (input, output) = (
        // SAFETY: it is written before it is read.
        unsafe { Tensor::empty_pinned(&[2], DataType::F32, device) }?,
        Tensor::zeros(&[2], DataType::F32, device)?,
    );
    let graph = stream.capture(|| {
        // SAFETY: it is written before it is read.
        let between = unsafe { Tensor::empty(&[2], DataType::F32, device) }?;
        stream.copy(&input, &between)?;
        stream.copy(&between, &output)
    })?;
    for round in [1f32, 2.0] {
        input.copy_from_slice(&[round; 2])?;
        std::thread::scope(|scope| scope.spawn(|| graph.launch(&stream)).join().unwrap())?;
        assert_eq!(stream.download::<f32>(&output)?, [round; 2]);
    }
    Ok(())
}

#[test]
fn a_failed_capture_leaves_the_stream_usable() -> Result<()> {
    let stream = stream();
    let x = stream.upload(&Tensor::from_vec(vec![1u8], &[1])?)?;
    let failed = stream.capture(|| stream.fill(&x, 2u8).and(Err(Error::new("KeyError", "mine"))));
    assert_fails(failed, "KeyError", "mine");
    assert!(catch_unwind(AssertUnwindSafe(|| stream.capture(|| panic!("in a capture")))).is_err());
    assert!(stream.capture(|| stream.download::<u8>(&x).map(drop)).is_err());
    assert_eq!(stream.download::<u8>(&x)?, [1]);
    Ok(())
}

#[test]
fn a_graph_does_not_take_a_list_to_another_thread() -> Result<()> {
    let stream = Stream::new(Device::CPU)?;
    let list = List::new([0; 0])?;
    let push = Function::new(|list: List| list.push(1))?;
    let graph = stream.capture(|| stream.call(&push, (&list,)))?;
    graph.launch(&stream)?;
    let elsewhere = std::thread::spawn(move || graph.launch(&stream)).join().unwrap();
    assert_fails(elsewhere, "RuntimeError", "only its own thread");
    assert_eq!(list.len(), 1);
    Ok(())
}

#[test]
fn a_kernel_is_launched_where_ptx_runs_and_refused_elsewhere() -> Result<()> {
    let stream = stream();
    // SAFETY: the kernel is declared truly, and is told the tensors' true size.
    let image = unsafe {
        Image::load(stream.device(), include_bytes!("../../../../examples/devices/axpy.ptx"))
    };
    if stream.device() != Device::cuda(stream.device().id) {
        assert!(image.is_err());
        return Ok(());
    }
    let axpy = image?.kernel("axpy", "pointer, pointer, float32, int32")?;
    let [x, y] =
        [1f32, 10.0].map(|n| stream.upload(&Tensor::from_vec(vec![n; 3], &[3]).unwrap()).unwrap());
    let mut launch = Launch::new([1, 1, 1], [32, 1, 1]);
    axpy.launch(&stream, &launch, (&x, &y, 2.0, 3))?;
    launch.cooperative = true;
    axpy.launch(&stream, &launch, (&x, &y, 0.5, 2))?;
    assert_eq!(stream.download::<f32>(&y)?, [12.5, 12.5, 12.0]);
    assert!(axpy.launch(&stream, &launch, (&x, &y)).is_err());

    let single_threads = Launch::new([1, 1, 1], [1, 1, 1]);
    let grid = Function::new(|_: TensorView, _: TensorView, _: f64, n: i64| n)?;
    stream.call::<()>(&axpy.bind(&Launch::new([1, 1, 1], [32, 1, 1]))?, (&x, &y, 10.0, 3))?;
    stream.call::<()>(&axpy.bind_with_grid(&single_threads, &grid)?, (&x, &y, 100.0, 2))?;
    assert_eq!(stream.download::<f32>(&y)?, [122.5, 122.5, 22.0]);
    // SAFETY: there is no such code.
    let absent = unsafe { tenon::TritonKernel::load(stream.device(), "/absent.cubin") };
    assert_fails(absent, "RuntimeError", "/absent.cubin");
    Ok(())
}

#[test]
fn compiling_names_an_unknown_architecture() {
    assert_fails(Image::compile("", "z80", &["-O3"]), "ValueError", "z80");
}

#[test]
fn stream_ordered_memory_orders_the_streams_that_use_it() -> Result<()> {
    let first = stream();
    let device = Device::preferred()?;
    let second = Stream::with_priority(device, -100)?;
    let third = stream();
    let x = first.zeros(&[1000], DataType::F32)?;
    first.fill(&x, 3f32)?;
    assert_eq!(second.download::<f32>(&x)?, [3.0; 1000]);
    assert_eq!(third.claim(&x)?.view().data_ptr(), x.view().data_ptr());
    if device != Device::CPU {
        device.set_cache_limit(12345)?;
        let memory = device.memory()?;
        assert!(memory.used >= 4000 && memory.free < memory.total && memory.cache_limit == 12345);
        assert!(device.enable_peer_access(99).is_err());
    }
    Ok(())
}

#[test]
fn a_capture_forks_and_joins() -> Result<()> {
    let main = stream();
    let side = stream();
    let fork = Event::new(main.device())?;
    let join = Event::new(main.device())?;
    let x = Tensor::zeros(&[1], DataType::of::<u8>(), main.device())?;
    x.copy_from_slice(&[1u8])?;
    let graph = main.capture(|| {
        fork.record(&main)?;
        side.wait(&fork)?;
        side.fill(&x, 2u8)?;
        join.record(&side)?;
        main.wait(&join)
    })?;
    assert_eq!(main.download::<u8>(&x)?, [1]);
    graph.launch(&main)?;
    assert_eq!(main.download::<u8>(&x)?, [2]);
    Ok(())
}
