//! Tensor files with seeded random contents.

use std::fs;

use faer::Mat;
use rand::RngExt;
use serde_json::json;
use shiftbench_core::{
    HostTensor, RngStream, SeededRng, StateDict, TensorFile, TensorMetadata, write_atomically,
    write_tensor_file,
};

fn generate_tensors(rng: &mut SeededRng) -> StateDict {
    let mut tensors = StateDict::new();
    for index in 0..rng.random_range(0..4u32) {
        let shape = vec![rng.random_range(0..5), rng.random_range(1..5)];
        let tensor = if rng.random() {
            HostTensor::from_matrix(Mat::from_fn(shape[0], shape[1], |_, _| rng.random()).as_ref())
        } else {
            let values: Vec<f32> = (0..shape[0] * shape[1]).map(|_| rng.random()).collect();
            HostTensor::from_f32(shape, &values)
        };
        tensors.insert(format!("tensor \"{index}\""), tensor);
    }
    tensors
}

#[test]
fn round_trips_and_detects_every_flipped_bit() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file.safetensors");
    for seed in 0..100 {
        let mut rng = RngStream::Method.create_rng(seed, 0, "");
        let tensors = generate_tensors(&mut rng);
        let metadata = TensorMetadata::from_iter([("step".into(), json!([seed, "é\n"]))]);
        write_tensor_file(&path, &tensors, metadata.clone()).unwrap();

        let file = TensorFile::open_verified(&path).unwrap();
        assert_eq!(file.read_metadata()["step"], metadata["step"]);
        assert_eq!(file.read_tensors().len(), tensors.len());
        for (name, tensor) in &tensors {
            assert_eq!(file.get_tensor(name).unwrap(), (&tensor.shape[..], &tensor.bytes[..]));
        }

        let mut bytes = fs::read(&path).unwrap();
        let index = rng.random_range(0..bytes.len());
        bytes[index] ^= 1 << rng.random_range(0..8);
        write_atomically(&path, bytes).unwrap();
        assert!(TensorFile::open_verified(&path).is_err(), "seed {seed}, byte {index}");
    }
}
