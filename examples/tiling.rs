//! Tiles a network for one size of image, compares the costs, runs the result and saves it.
//!
//!     cargo run --release --example tiling

use aidge_rs::ndarray::Array4;
use aidge_rs::recipes::{self, Tile};
use aidge_rs::{Cost, Io, Model, VerifyOptions};

const IMAGE: [usize; 4] = [1, 3, 180, 320];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut model = Model::load("models/upscaler.onnx")?;
    model.graph_mut().set_input_shapes([("image", IMAGE)])?;

    let before = Cost::of(model.graph(), Io::Counted);
    let pipeline = recipes::simplify().then(Tile::new(8));
    let (_, verification) = pipeline.apply_verified(&mut model, &VerifyOptions::default())?;
    let after = Cost::of(model.graph(), Io::Counted);
    println!("Peak memory: {} -> {} bytes", before.peak_bytes, after.peak_bytes);
    println!("Multiply-adds: {} -> {}", before.multiply_adds, after.multiply_adds);
    println!("{verification}");

    let ramp = Array4::from_shape_fn(IMAGE, |(.., column)| column as f32 / IMAGE[3] as f32);
    for (name, tensor) in model.run(&[("image", ramp.into())])? {
        let image = Array4::<f32>::try_from(&tensor)?;
        println!("{name}: shape {:?}, mean {:.4}", image.dim(), image.mean().unwrap_or_default());
    }

    let path = std::env::temp_dir().join("upscaler.tiled.onnx");
    model.save(&path)?;
    println!("Wrote {}", path.display());
    Ok(())
}
