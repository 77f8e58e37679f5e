//! The operations on modules.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::path::PathBuf;

use bridge_protocol::{Answer, Bridge, Fault, Node, NodeState, Stop, Task, Wire, with_room};
use burn::module::Module;
use burn::optim::decay::WeightDecayConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{GradientsParams, ModuleOptimizer, SgdConfig};
use burn::store::burn_pack::{Tensor as Stored, Writer};
use burn::store::{ModuleRecord, ModuleSnapshot, SafetensorsStore, bridge};
use serde_json::{Value, json};

use crate::tensor::{data, device, native, wire, with_rank};
use crate::tree::{Made, Tree, sums};

#[derive(Default)]
pub struct Model {
    nodes: Vec<Node>,
    /// The modules that no other holds.
    roots: HashMap<usize, Tree>,
    kept: HashMap<usize, Tree>,
    held: Vec<Stored>,
    optimizer: Option<(ModuleOptimizer, f64)>,
    /// The nodes that `valid` has taken out of autodiff.
    evaluating: HashSet<usize>,
    /// A refused `try_load_record` keeps the module. Its clone may be loaded, but shows nothing.
    is_consumed: bool,
}

impl Bridge for Model {
    fn perform(&mut self, task: Task, _: Vec<Fault>) -> Answer {
        let starts_anew = matches!(task, Task::Build { .. } | Task::LoadStateDict { .. });
        if self.is_consumed && !starts_anew && !matches!(task, Task::Run { .. }) {
            return Err(Stop::Unsupported("a refused try_load_record consumes the module"));
        }
        Ok(match task {
            Task::Build { blueprint } => json!(self.build(blueprint.nodes)?),
            Task::Inspect => (0..self.nodes.len()).map(|n| json!(self.inspect(n))).collect(),
            Task::NamedParameters { node } => json!(listing(&collect(self.node(node)))),
            Task::StateDict { node } => {
                self.held = collect(self.node(node));
                json!(listing(&self.held))
            }
            Task::HeldState => json!(listing(&self.held)),
            Task::OverwriteHeld => Value::Null, // A collected tensor cannot be written to.
            Task::LoadStateDict { node, state, .. } => json!(self.load_record(node, state)?),
            Task::SetTraining { node, flag } => {
                self.evaluating.retain(|other| node != 0 && node != *other);
                self.evaluating.extend((!flag).then_some(node));
                self.change(node, |tree| if flag { tree.train() } else { tree.valid() })
            }
            Task::SetRequiresGrad { node, flag } => self.change(node, |t| t.set_require_grad(flag)),
            Task::ParameterCount { node } => json!(self.node(node).num_params().to_string()),
            Task::Forward { node, .. } if matches!(self.node(node), Tree::List(_)) => {
                return Err(Stop::Unsupported("a Vec has no forward"));
            }
            Task::Forward { node, input } => with_rank!(input.shape.len(), D => {
                let output = self.node(node).clone().run(&self.nodes, node, native::<D>(&input));
                json!(wire(output.into_data(), self.output_rank(D)))
            }),
            Task::Gradients { flag_between: Some(_), .. } => {
                return Err(Stop::Unsupported("set_require_grad gives a module of other leaves"));
            }
            Task::Gradients { node, input, weights, .. } => {
                self.gradients(node, &input, weights)?.0
            }
            Task::Optimizer { lr, momentum, weight_decay } => {
                let with_momentum = MomentumConfig::new().with_momentum(momentum);
                let config = SgdConfig::new()
                    .with_momentum((momentum > 0.0).then_some(with_momentum))
                    .with_weight_decay(
                        (weight_decay > 0.0).then(|| WeightDecayConfig::new(weight_decay)),
                    );
                self.optimizer = Some((config.init(), lr));
                Value::Null
            }
            Task::Train { input, weights, freezing } => {
                let (_, gradients) = self.gradients(0, &input, Some(weights))?;
                freezing.map(|node| self.change(node, Tree::no_grad));
                let (optimizer, lr) = self.optimizer.as_mut().expect("an optimizer");
                let root = self.roots.remove(&0).expect("a build");
                self.roots.insert(0, optimizer.step(*lr, root, gradients));
                Value::Null
            }
            Task::Copy { how } if how == "deepcopy" => {
                let copy = self.roots.clone();
                self.kept = mem::replace(&mut self.roots, copy);
                Value::Null
            }
            Task::Swap => json!(mem::swap(&mut self.roots, &mut self.kept)),
            Task::Save { node, path } => self.save(node, path)?,
            Task::SaveShort { path, room } => with_room(room, || self.save(0, path))?,
            Task::Load { node, path, rename, ignore } if ignore.is_empty() => {
                self.load(node, path, rename)?
            }
            Task::Load { .. } => return Err(Stop::Unsupported("a store waives no key by pattern")),
            Task::Run { functions, programs } => crate::tapes::run(functions, &programs)?,
            _ => return Err(Stop::Unsupported("burn has no such call")),
        })
    }
}

impl Model {
    fn build(&mut self, nodes: Vec<Node>) -> Answer<()> {
        device().seed(0);
        let tops = (0..nodes.len()).filter(|number| holder(&nodes, *number).is_none());
        let roots = tops.map(|top| Ok((top, Tree::build(&nodes, top, &mut Made::new())?)));
        let roots = roots.collect::<Answer<_>>()?;
        *self = Model { nodes, roots, held: mem::take(&mut self.held), ..Model::default() };
        Ok(())
    }

    fn node(&mut self, number: usize) -> &mut Tree {
        match holder(&self.nodes, number) {
            Some((parent, position)) => &mut self.node(parent).fields()[position],
            None => self.roots.get_mut(&number).expect("a node of the blueprint"),
        }
    }

    fn change(&mut self, number: usize, method: impl FnOnce(Tree) -> Tree) -> Value {
        let tree = self.node(number);
        *tree = method(mem::replace(tree, Tree::List(Vec::new())));
        Value::Null
    }

    /// A module has no flag, so that of its parameters stands for it.
    fn inspect(&mut self, number: usize) -> NodeState {
        let (children, is_training) =
            (self.nodes[number].children.len(), self.evaluating.is_empty());
        let Tree::Struct(fields, names) = self.node(number) else { return NodeState::default() };
        let own = Tree::Struct(fields[children..].to_vec(), names[children..].to_vec());
        let flag = fields.iter().find_map(Tree::squares).map(|sum| sum.is_tracked());
        let values = listing(&collect(&own)).into_iter().collect();
        NodeState { values, flag: flag.filter(|_| is_training) }
    }

    fn load_record(&mut self, number: usize, state: Option<Vec<(String, Wire)>>) -> Answer<()> {
        let own = collect(self.node(number));
        let stored = |(key, value): (String, Wire)| {
            // A record of this model would have its parameters' ids.
            let id = own.iter().find(|each| each.name == key).and_then(|each| each.param_id);
            bridge::from_data(data(&value, 0), key, id)
        };
        let tensors = state.map_or(self.held.clone(), |all| all.into_iter().map(stored).collect());
        let bytes = Writer::new(tensors).into_bytes().expect("tensors that can be packed");
        let record = ModuleRecord::from_bytes(bytes).expect("a record");
        self.is_consumed = true;
        *self.node(number) = self.node(number).clone().try_load_record(record)?;
        self.is_consumed = false;
        Ok(())
    }

    fn save(&mut self, number: usize, path: PathBuf) -> Answer {
        let mut store = SafetensorsStore::from_file(path).overwrite(true);
        Ok(json!(self.node(number).save_into(&mut store)?))
    }

    fn load(&mut self, number: usize, path: PathBuf, rename: BTreeMap<String, String>) -> Answer {
        let mut store = SafetensorsStore::from_file(path);
        for (pattern, replacement) in rename {
            // Python writes a group as \1, and Rust as ${1}.
            let respell = |text: String, n| text.replace(&format!("\\{n}"), &format!("${{{n}}}"));
            store = store.with_key_remapping(pattern, (1..10).fold(replacement, respell));
        }
        let result = self.node(number).load_from(&mut store)?;
        Ok(json!({
            "applied": result.applied,
            "skipped": result.skipped,
            "missing": Vec::from_iter(result.missing.iter().map(|(key, _)| key)),
            "unused": result.unused,
            "errors": Vec::from_iter(result.errors.iter().map(ToString::to_string)),
        }))
    }

    /// burn has no rank 0, so a probe's scalar comes with the rank of its input.
    fn output_rank(&self, input_rank: usize) -> usize {
        if self.nodes.iter().any(sums) { 0 } else { input_rank }
    }

    fn gradients(
        &mut self,
        number: usize,
        input: &Wire,
        weights: Option<Wire>,
    ) -> Answer<(Value, GradientsParams)> {
        if !self.evaluating.is_empty() {
            return Err(Stop::Unsupported("a module that `valid` gave is outside autodiff"));
        }
        let module = self.node(number).clone();
        let (output, of_input, gradients) = with_rank!(input.shape.len(), D => {
            let x = native::<D>(input).require_grad();
            let y = module.run(&self.nodes, number, x.clone());
            let gradients = weights.map_or(y.clone(), |w| y.clone() * native(&w)).sum().backward();
            let of_input = x.grad(&gradients).map(|each| wire(each.into_data(), D));
            (wire(y.into_data(), self.output_rank(D)), of_input, gradients)
        });
        let gradients = GradientsParams::from_grads(gradients, &module);
        let mut by_name = BTreeMap::new();
        for Stored { name, shape, param_id, .. } in collect(&module) {
            let id = param_id.expect("a collected tensor has an id").into();
            by_name.insert(
                name,
                with_rank!(shape.len(), D => {
                    gradients.get::<D>(id).map(|each| wire(each.into_data(), D))
                }),
            );
        }
        Ok((json!({"output": output, "input_gradient": of_input, "gradients": by_name}), gradients))
    }
}

/// A node's parent, and its position there.
fn holder(nodes: &[Node], number: usize) -> Option<(usize, usize)> {
    let position = |node: &Node| node.children.iter().position(|(_, child)| *child == number);
    nodes.iter().enumerate().find_map(|(parent, node)| Some((parent, position(node)?)))
}

fn collect(tree: &Tree) -> Vec<Stored> {
    tree.collect(None, None, false)
}

fn listing(tensors: &[Stored]) -> Vec<(String, Wire)> {
    let read = |each: &Stored| wire(bridge::to_data(each).expect("its data"), each.shape.len());
    tensors.iter().map(|each| (each.name.clone(), read(each))).collect()
}
