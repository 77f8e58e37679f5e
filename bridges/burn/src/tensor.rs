//! burn's tensors, to the wire and back.

use bridge_protocol::Wire;
use burn::tensor::{DType, Device, Tensor, TensorData};

/// Runs `$body` with a rank that is known only at run time as the constant `$constant`.
macro_rules! with_rank {
    ($rank:expr, $constant:ident => $body:expr) => {
        with_rank!($rank, $constant, $body, 1 2 3 4 5)
    };
    ($rank:expr, $constant:ident, $body:expr, $($each:literal)*) => {
        match $rank {
            $($each => { const $constant: usize = $each; $body })*
            _ => return Err(Stop::Unsupported("the bridge goes from 1 to 5 axes or inputs")),
        }
    };
}
pub(crate) use with_rank;

pub fn device() -> Device {
    Device::flex().autodiff()
}

/// burn broadcasts only between equal ranks, so axes of size 1 go in front, up to `rank`.
pub fn data(wire: &Wire, rank: usize) -> TensorData {
    let ones = vec![1; rank.saturating_sub(wire.shape.len())];
    TensorData::new(wire.data.clone(), [ones, wire.shape.clone()].concat())
}

pub fn native<const D: usize>(wire: &Wire) -> Tensor<D> {
    Tensor::from_data(data(wire, D), &device())
}

/// Takes such axes away again, down to `rank`.
pub fn wire(data: TensorData, rank: usize) -> Wire {
    let shape = data.shape().to_vec();
    let padding = shape.iter().take(shape.len() - rank).take_while(|size| **size == 1).count();
    let dtype = (data.dtype() != DType::F32).then(|| data.dtype().name().replace('f', "float"));
    let elements = data.try_into_vec_as().expect("numbers");
    Wire { dtype, ..Wire::new(&shape[padding..], elements) }
}
