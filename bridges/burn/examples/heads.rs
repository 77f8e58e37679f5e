//! A port of two named heads from PyTorch, which writes a record for `nn-conformance compare`.
//!
//! Usage: heads named|skipped WEIGHTS RECORD

use std::collections::HashMap;

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::store::{ModuleSnapshot, PyTorchToBurnAdapter, SafetensorsStore, bridge};
use burn::tensor::{Device, Tensor, TensorData};
use safetensors::{Dtype, serialize_to_file, tensor::TensorView};
use serde_json::json;

#[derive(Module, Debug)]
struct Pair {
    cls: Linear,
    reg: Linear,
}

#[derive(Module, Debug)]
struct Named {
    heads: Pair,
}

/// What the compiler suggests for a map of layers. It loads without an error, and takes nothing.
#[derive(Module, Debug)]
struct Skipped {
    #[module(skip)]
    heads: HashMap<String, Linear>,
}

/// Loads the weights, and gives the state that the model then has.
fn load(model: &mut impl ModuleSnapshot, path: &str) -> Vec<(String, TensorData)> {
    let mut store = SafetensorsStore::from_file(path).with_from_adapter(PyTorchToBurnAdapter);
    model.load_from(&mut store).expect("a load");
    let state = model.collect(None, None, false);
    state.iter().map(|each| (each.name.clone(), bridge::to_data(each).expect("its data"))).collect()
}

fn main() {
    let [_, kind, weights, record] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: heads named|skipped WEIGHTS RECORD");
    };
    let device = Device::flex();
    let [cls, reg] = [3, 1].map(|outputs| LinearConfig::new(8, outputs).init(&device));
    let (mut tensors, heads) = if kind == "named" {
        let mut model = Named { heads: Pair { cls, reg } };
        (load(&mut model, weights), [model.heads.cls, model.heads.reg])
    } else {
        let heads = HashMap::from([("cls".to_string(), cls), ("reg".to_string(), reg)]);
        let mut model = Skipped { heads };
        (load(&mut model, weights), ["cls", "reg"].map(|name| model.heads[name].clone()))
    };

    let state: HashMap<_, _> =
        tensors.iter().map(|(key, _)| (key.clone(), json!({"values": key}))).collect();
    let example = TensorData::new((0..16).map(|i| i as f32 / 8.0 - 1.0).collect(), [2, 8]);
    let x = Tensor::<2>::from_data(example.clone(), &device);
    tensors.push(("x".to_string(), example));
    let mut calls = Vec::new();
    for (name, head) in ["cls", "reg"].iter().zip(heads) {
        tensors.push((name.to_string(), head.forward(x.clone()).into_data()));
        calls.push(json!({"layer": format!("heads.{name}"), "inputs": ["x"], "outputs": [name]}));
    }
    calls.push(json!({"layer": "", "outputs": ["cls", "reg"]}));
    let trial = json!({"example": {"tensor": "x"}, "calls": calls});
    let contents = json!({"format": 1, "model": "Heads", "state": state, "trials": [trial]});

    let views = tensors.iter().map(|(name, data)| {
        let view = TensorView::new(Dtype::F32, data.shape().to_vec(), data.as_bytes());
        (name, view.expect("a tensor"))
    });
    let metadata = HashMap::from([("nn-conformance record".to_string(), contents.to_string())]);
    serialize_to_file(views, Some(metadata), record.as_ref()).expect("a file");
}
