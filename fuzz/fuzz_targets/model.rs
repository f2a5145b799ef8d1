//! Any bytes are either refused, or load as a model that can be measured, saved and loaded again.
#![no_main]

use aidge_rs::{Cost, Io, Model};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes.to_vec()) else { return };
    if let Ok(inlined) = model.inlined() {
        Cost::of(inlined.graph(), Io::Counted);
    }
    let saved = model.to_bytes();
    let again = Model::from_bytes(saved.clone()).expect("a saved model loads");
    assert!(again.to_bytes() == saved, "saving again changes the bytes");
});
