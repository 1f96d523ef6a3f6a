//! Conversions between device tensors and the host tensors of a [`StateDict`].
//!
//! A convolution's weight is `[out, height, width, in]` on the device, and
//! `[out, in, height, width]` in a state dict, as in PyTorch.

use anyhow::Result;
use burn::tensor::{DType, Device, Tensor, TensorData};
use faer::{Mat, MatRef};
use safetensors::Dtype;
use shiftbench_core::HostTensor;

pub(crate) fn to_pytorch_shape(shape: &[usize]) -> Vec<usize> {
    match *shape {
        [out_channels, height, width, in_channels] => {
            vec![out_channels, in_channels, height, width]
        }
        _ => shape.into(),
    }
}

/// Copies the flattened parameter `value`, whose shape is `shape`, to the host.
pub(crate) fn download_parameter(value: Tensor<1>, shape: &[usize]) -> HostTensor {
    let data = match <[usize; 4]>::try_from(shape) {
        Ok(shape) => value.reshape(shape).permute([0, 3, 1, 2]).into_data(),
        Err(_) => value.into_data(),
    };
    HostTensor { dtype: Dtype::F32, shape: to_pytorch_shape(shape), bytes: data.as_bytes().into() }
}

/// Copies a floating-point `tensor` to `device`, as a flattened float32 parameter.
pub(crate) fn upload_parameter(tensor: &HostTensor, device: &Device) -> Tensor<1> {
    let dtype = to_float_dtype(tensor.dtype).expect("the state dict was validated");
    let create_data = |shape: Vec<usize>| {
        TensorData::from_bytes_vec(tensor.bytes.clone(), shape, dtype).convert::<f32>()
    };
    if tensor.shape.len() == 4 {
        let weight = Tensor::<4>::from_data(create_data(tensor.shape.clone()), device);
        weight.permute([0, 2, 3, 1]).reshape([-1])
    } else {
        Tensor::from_data(create_data(vec![tensor.shape.iter().product()]), device)
    }
}

pub(crate) fn to_float_dtype(dtype: Dtype) -> Option<DType> {
    match dtype {
        Dtype::F64 => Some(DType::F64),
        Dtype::F32 => Some(DType::F32),
        Dtype::F16 => Some(DType::F16),
        Dtype::BF16 => Some(DType::BF16),
        _ => None,
    }
}

/// Copies a tensor with one row per sample to a matrix with one column per sample.
pub fn download_as_columns(rows: Tensor<2>) -> Result<Mat<f64>> {
    let [sample_count, feature_dim] = rows.dims();
    let values = rows.try_into_vec_as::<f64>()?;
    Ok(MatRef::from_column_major_slice(&values, feature_dim, sample_count).to_owned())
}
