//! A tensor in the protocol's packed form. A bridge that uses it has the feature `packed`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Wire {
    pub shape: Vec<usize>,
    #[serde(rename = "packed", serialize_with = "pack", deserialize_with = "unpack")]
    pub data: Vec<f32>,
    /// The type that the library gave, if not float32.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<String>,
    #[serde(skip_serializing)]
    pub layout: Option<String>,
}

impl Wire {
    pub fn new(shape: &[usize], data: Vec<f32>) -> Self {
        Wire { shape: shape.to_vec(), data, dtype: None, layout: None }
    }

    /// What a scripted function gives: this plus the sum of all the others' elements.
    pub fn raised_by(&self, others: &[Wire]) -> Self {
        let total: f64 = others.iter().flat_map(|t| &t.data).map(|x| f64::from(*x)).sum();
        Wire::new(&self.shape, self.data.iter().map(|x| x + total as f32).collect())
    }
}

fn pack<S: Serializer>(data: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
    let words: Vec<[u8; 4]> = data.iter().map(|x| x.to_le_bytes()).collect();
    serializer.serialize_str(&BASE64_STANDARD.encode(words.as_flattened()))
}

fn unpack<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
    Ok(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}
