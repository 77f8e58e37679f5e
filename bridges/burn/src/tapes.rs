//! The operation `run`: a program of steps on burn's autodiff graph.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bridge_protocol::{Answer, Function, FunctionCall, Step, Stop, Wire, attempt, outcome};
use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients as Registry;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::{Autodiff, Flex, tensor::FloatTensor};
use burn::tensor::{Gradients, Tensor};
use serde_json::{Value, json};

use crate::tensor::{native, wire, with_rank};

/// A tensor that is padded to the highest rank of any case, and its own rank.
type Var = (Tensor<6>, usize);
type Log = Arc<Mutex<Vec<FunctionCall>>>;

/// What the page of `Tensor::backward` lists under "Panics". These are its refusals.
const DOCUMENTED: [&str; 2] = ["has already been consumed", "requires a tracked autodiff tensor"];

pub fn run(functions: Vec<Function>, programs: &[Vec<Step>]) -> Answer {
    let [steps] = programs else {
        return Err(Stop::Unsupported("a Backward moves into its node, so threads share none"));
    };
    let functions: Vec<_> = functions.into_iter().map(Arc::new).collect();
    let (log, mut outcomes) = (Log::default(), Vec::<Value>::new());
    let (mut vars, mut passes) = (HashMap::<usize, Var>::new(), HashMap::<usize, Gradients>::new());
    for (position, step) in steps.iter().enumerate() {
        let answer = attempt(|| {
            if step.inputs.iter().any(|at| outcomes[*at]["status"] != "ok") {
                return Err(Stop::Skipped);
            }
            let given: Vec<Var> =
                step.inputs.iter().filter_map(|at| vars.get(at).cloned()).collect();
            let var = match (step.op.as_str(), &given[..]) {
                _ if step.tape != 0 => return Err(Stop::Unsupported("burn has no tape objects")),
                ("leaf", []) => {
                    let value = step.value.as_ref().expect("a leaf has a value");
                    (native(value).set_require_grad(step.tracked != Some(false)), value.shape.len())
                }
                ("add", [a, b]) => (a.0.clone() + b.0.clone(), a.1.max(b.1)),
                ("multiply", [a, b]) => (a.0.clone() * b.0.clone(), a.1.max(b.1)),
                ("sum", [a]) => (a.0.clone().sum().unsqueeze(), 0),
                ("custom", inputs) => with_rank!(inputs.len(), N => {
                    Scripted(functions[step.function].clone(), log.clone()).apply::<N>(inputs)?
                }),
                ("value", [a]) => return Ok(json!(read(a))),
                ("tracked", [a]) => return Ok(json!(a.0.is_tracked())),
                ("backward", [loss]) => {
                    passes.insert(position, loss.0.backward());
                    return Ok(Value::Null);
                }
                ("gradient", [a]) => {
                    let gradient = a.0.grad(&passes[&step.inputs[0]]);
                    return Ok(json!(gradient.map(|each| read(&(each, a.1)))));
                }
                _ => return Err(Stop::Unsupported("burn has no such step")),
            };
            vars.insert(position, var);
            Ok(Value::Null)
        });
        outcomes.push(outcome(answer.map_err(|stop| match stop {
            Stop::Crashed(message) if DOCUMENTED.iter().any(|text| message.contains(text)) => {
                Stop::Refused { message, kind: "panic".to_owned() }
            }
            other => other,
        })));
    }
    Ok(json!({"outcomes": [outcomes], "log": *log.lock().unwrap()}))
}

fn read((tensor, rank): &Var) -> Wire {
    wire(tensor.to_data(), *rank)
}

fn primitive(value: &Wire) -> FloatTensor<Flex> {
    native::<6>(value).inner().try_into_primitive::<Flex>().expect("a tensor of Flex")
}

#[derive(Debug)]
struct Scripted(Arc<Function>, Log);

impl Scripted {
    fn apply<const N: usize>(self, given: &[Var]) -> Answer<Var> {
        let script = self.0.clone();
        let is_idle =
            |(var, gradient): (&Var, &Option<_>)| gradient.is_some() && !var.0.is_tracked();
        if script.writes.is_some() || script.reenters.is_some() {
            return Err(Stop::Unsupported(
                "a Backward gives no error, and has only its own tensors",
            ));
        } else if script.gradients.len() != N || given.iter().zip(&script.gradients).any(is_idle) {
            return Err(Stop::Unsupported(
                "a Backward registers gradients for tracked inputs, and gives no list",
            ));
        }
        let inputs: Vec<Wire> = given.iter().map(read).collect();
        let output =
            if script.echoes { inputs[0].clone() } else { script.output.raised_by(&inputs) };
        let call = FunctionCall { method: "forward", inputs: inputs.clone(), ..Default::default() };
        self.1.lock().unwrap().push(call);
        let node_of = |at: usize| {
            let input = given[at].0.clone().try_into_primitive::<Autodiff<Flex>>();
            input.expect("a tensor of autodiff").node()
        };
        let prepared =
            Backward::<Flex, N>::prepare::<NoCheckpointing>(self, std::array::from_fn(node_of));
        let node = match prepared.compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish((inputs, output.clone()), primitive(&output)),
            OpsKind::UnTracked(node) => node.finish(primitive(&output)),
        };
        Ok((Tensor::from_primitive::<Autodiff<Flex>>(node), output.shape.len()))
    }
}

impl<const N: usize> Backward<Flex, N> for Scripted {
    type State = (Vec<Wire>, Wire);

    fn backward(self, ops: Ops<Self::State, N>, registry: &mut Registry, _: &mut Checkpointer) {
        let (Scripted(script, log), (inputs, output)) = (self, ops.state);
        let upstream = Tensor::from_primitive::<Flex>(registry.consume::<Flex>(&ops.node));
        let upstream = [read(&(upstream, output.shape.len()))];
        for (parent, gradient) in ops.parents.iter().zip(&script.gradients) {
            if let (Some(parent), Some(base)) = (parent, gradient) {
                let given =
                    if script.echoes { upstream[0].clone() } else { base.raised_by(&upstream) };
                registry.register::<Flex>(parent.id, primitive(&given));
            }
        }
        log.lock().unwrap().push(FunctionCall {
            method: "backward",
            inputs,
            out_value: Some(output),
            upstream: upstream.into_iter().next(),
            mask: Some(ops.parents.iter().map(Option::is_some).collect()),
            ..Default::default()
        });
    }
}
