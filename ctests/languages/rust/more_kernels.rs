#[tenon::export]
fn panics(text: &str) {
    panic!("{text}");
}

#[tenon::export]
fn sum_values(map: std::collections::BTreeMap<String, Vec<i64>>) -> (usize, i64) {
    (map.len(), map.values().flatten().sum())
}

#[tenon::export]
fn iota(count: usize) -> tenon::Result<tenon::Tensor> {
    tenon::Tensor::from_vec((0..count as i32).collect(), &[count])
}

#[tenon::export]
fn twice(f: tenon::Function) -> tenon::Result<tenon::Function> {
    tenon::Function::new(move |x: i64| f.call::<i64>((f.call::<i64>((x,))?,)))
}

#[tenon::export]
fn needs_tenon() -> tenon::Result<()> {
    tenon::Stream::new(tenon::Device::CPU).map(drop)
}
