//! Hugging Face's tokenizers, as a kernel library that a host in any language can load.

use tenon::{Error, Function, Result};
use tokenizers::{DecodeOptions, EncodeOptions};

fn refused(why: impl ToString) -> Error {
    Error::new("ValueError", why.to_string())
}

/// Reads a `tokenizer.json`, and gives two functions: from text to token ids, and back.
#[tenon::export]
fn open(path: &str) -> Result<Vec<Function>> {
    let encoder = tokenizers::from_file(path).map_err(refused)?;
    let decoder = encoder.clone();
    let encode = move |text: &str| -> Result<Vec<u32>> {
        let encodings = encoder.encode(text, &EncodeOptions::default()).wait();
        Ok(encodings.map_err(refused)?[0].ids().to_vec())
    };
    let decode =
        move |ids: Vec<u32>| decoder.decode(&ids, &DecodeOptions::default()).map_err(refused);
    Ok(vec![Function::new(encode)?, Function::new(decode)?])
}
