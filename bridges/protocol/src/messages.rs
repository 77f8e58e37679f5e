//! The protocol's data. A field that no bridge has a use for is left out, and so ignored.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::wire::Wire;

/// A child's name and the number of its node.
pub type Edge = (String, usize);

#[derive(Deserialize)]
pub struct Request {
    #[serde(default)]
    pub faults: Vec<Fault>,
    #[serde(flatten)]
    pub task: Task,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[rustfmt::skip] // One operation to a line.
pub enum Task {
    Build { blueprint: Blueprint },
    Inspect,
    NamedParameters { node: usize },
    SetParameter { node: usize, name: String, value: Wire },
    StateDict { node: usize },
    LoadStateDict { node: usize, state: Option<Vec<(String, Wire)>>, hold: bool },
    HeldState,
    OverwriteHeld,
    SetTraining { node: usize, flag: bool },
    Training { node: usize },
    SetRequiresGrad { node: usize, flag: bool },
    Freeze { node: usize },
    RequiresGrad { node: usize },
    Children { node: usize },
    ChildrenMut { node: usize },
    NamedModules { node: usize },
    ParameterCount { node: usize },
    TypeName { node: usize },
    Describe { node: usize },
    Insert { node: usize, name: String, child: usize },
    Forward { node: usize, input: Wire },
    Gradients { node: usize, input: Wire, flag_between: Option<bool>, #[serde(default)] again: bool, weights: Option<Wire> },
    Optimizer { lr: f64, momentum: f64, weight_decay: f32 },
    Train { input: Wire, weights: Wire, freezing: Option<usize> },
    Copy { how: String },
    Swap,
    Save { node: usize, path: PathBuf },
    SaveShort { path: PathBuf, room: u64 },
    Load { node: usize, path: PathBuf, rename: BTreeMap<String, String>, ignore: Vec<String> },
    Run { functions: Vec<Function>, programs: Vec<Vec<Step>> },
    IsModule { name: String },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct Blueprint {
    pub nodes: Vec<Node>,
}

#[derive(Deserialize)]
pub struct Node {
    pub kind: Kind,
    #[serde(default)]
    pub children: Vec<Edge>,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    #[serde(default)]
    pub buffers: Vec<Parameter>,
    #[serde(default)]
    pub frozen: bool,
    pub r#trait: Option<String>,
    #[serde(default)]
    pub features: Vec<usize>,
    pub mutable_children: Option<Vec<Edge>>,
    #[serde(default)]
    pub spares: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Probe,
    Unpaired,
    Wrapper,
    Bare,
    Fieldless,
    Listing,
    Layer,
    List,
    Sequential,
    Dict,
    Hooked,
    Linear,
    Batchnorm,
}

#[derive(Deserialize)]
pub struct Parameter {
    pub name: String,
    pub value: Wire,
    pub broadcast_to: Option<Vec<usize>>,
    #[serde(default)]
    pub column_major: bool,
    pub tied_to: Option<(usize, String)>,
}

#[derive(Clone, Default, Serialize)]
pub struct NodeState {
    pub values: BTreeMap<String, Wire>,
    pub flag: Option<bool>,
}

#[derive(Deserialize)]
pub struct Fault {
    pub node: usize,
    pub method: String,
    pub name: Option<String>,
    pub flag: Option<bool>,
    pub call: Option<usize>,
    #[serde(default)]
    pub repeat: bool,
    #[serde(default)]
    pub effect: Effect,
    pub change: Option<Change>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    #[default]
    Fail,
    WriteThenFail,
    None,
}

#[derive(Deserialize)]
pub struct Change {
    pub node: usize,
    pub children: Vec<Edge>,
}

#[derive(Default, Serialize)]
pub struct Call {
    pub node: usize,
    pub method: &'static str,
    pub name: Option<String>,
    pub flag: Option<bool>,
    pub fault: Option<usize>,
    pub input_shape: Option<Vec<usize>>,
    pub output_shape: Option<Vec<usize>>,
    pub output_value: Option<Wire>,
}

#[derive(Debug, Deserialize)]
pub struct Function {
    pub name: String,
    pub output: Wire,
    pub gradients: Vec<Option<Wire>>,
    pub declared_shape: Option<Vec<usize>>,
    pub fails: Option<String>,
    pub writes: Option<String>,
    pub reenters: Option<String>,
    #[serde(default)]
    pub echoes: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct FunctionCall {
    pub method: &'static str,
    pub function: usize,
    pub input_shapes: Vec<Vec<usize>>,
    pub inputs: Vec<Wire>,
    pub out_value: Option<Wire>,
    pub upstream: Option<Wire>,
    pub mask: Option<Vec<bool>>,
    pub tape_values: bool,
}

#[derive(Deserialize)]
pub struct Step {
    pub op: String,
    #[serde(default)]
    pub inputs: Vec<usize>,
    #[serde(default)]
    pub tape: usize,
    pub value: Option<Wire>,
    pub tracked: Option<bool>,
    #[serde(default)]
    pub overwrite: bool,
    #[serde(default)]
    pub function: usize,
}
