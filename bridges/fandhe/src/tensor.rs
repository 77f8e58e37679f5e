//! The crate's tensors, to the wire and back.

use bridge_protocol::Wire;
use fandhe_ai::Tensor;
use serde_json::{Value, json};

pub fn native(wire: &Wire) -> Tensor<f32> {
    let tensor = Tensor::new(wire.data.clone(), &wire.shape).expect("elements that fill the shape");
    if wire.layout.as_deref() == Some("columns") { by_columns(&tensor) } else { tensor }
}

pub fn wire(tensor: &Tensor<f32>) -> Wire {
    Wire::new(tensor.shape(), tensor.host_slice().into_owned())
}

pub fn by_columns(tensor: &Tensor<f32>) -> Tensor<f32> {
    let reversed: Vec<usize> = (0..tensor.rank()).rev().collect();
    let transposed = |t: &Tensor<f32>| t.permute(&reversed).expect("a permutation");
    transposed(&transposed(tensor).contiguous())
}

pub fn listing<'a>(pairs: impl IntoIterator<Item = (impl ToString, &'a Tensor<f32>)>) -> Value {
    pairs.into_iter().map(|(name, tensor)| json!([name.to_string(), wire(tensor)])).collect()
}

/// A Tensor gives no access to its elements for writing, so assignment is the only write there is.
pub fn overwrite(tensor: &mut Tensor<f32>) {
    *tensor = Tensor::full(tensor.shape(), -777.0).expect("a shape that a tensor has");
}
