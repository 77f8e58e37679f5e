//! A tensor as JSON, exact to the bit.

use std::error::Error;

use fandhe_ai::{AutodiffError, Tensor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const JUNK: f32 = -777.0;

#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct Wire(pub Tensor<f32>);

#[derive(Deserialize, Serialize)]
struct Fields {
    shape: Vec<usize>,
    data: Vec<Element>,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Element {
    Number(f64),
    Bits(String),
}

impl TryFrom<Fields> for Wire {
    type Error = Box<dyn Error>;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        let data = fields.data.iter().map(|element| match element {
            Element::Number(number) => Ok(*number as f32),
            Element::Bits(bits) => {
                u32::from_str_radix(bits.trim_start_matches("0x"), 16).map(f32::from_bits)
            }
        });
        let data = data.collect::<Result<_, _>>()?;
        Ok(Wire(Tensor::new(data, &fields.shape)?))
    }
}

impl From<Wire> for Fields {
    fn from(Wire(tensor): Wire) -> Self {
        let element = |x: &f32| {
            if x.is_finite() && x.to_bits() != (-0.0f32).to_bits() {
                Element::Number(f64::from(*x))
            } else {
                Element::Bits(format!("{:#010x}", x.to_bits()))
            }
        };
        Fields {
            shape: tensor.shape().to_vec(),
            data: tensor.host_slice().iter().map(element).collect(),
        }
    }
}

impl From<&Tensor<f32>> for Wire {
    fn from(tensor: &Tensor<f32>) -> Self {
        Wire(tensor.clone())
    }
}

pub fn listing<'a>(pairs: impl IntoIterator<Item = (impl Serialize, &'a Tensor<f32>)>) -> Value {
    let entry = |(name, tensor)| json!([name, Wire::from(tensor)]);
    pairs.into_iter().map(entry).collect()
}

/// A Tensor gives no access to its elements for writing, so assignment is the only write there is.
pub fn overwrite(tensor: &mut Tensor<f32>) -> Result<(), AutodiffError> {
    *tensor = Tensor::full(tensor.shape(), JUNK)?;
    Ok(())
}
