//! Serves the crate fandhe-ai to nn-conformance, as docs/protocol.md specifies.

#![forbid(unsafe_code)]

mod building;
mod faults;
mod functions;
mod greeting;
mod layers;
mod model;
mod outcome;
mod probes;
mod protocol;
mod tapes;
mod tensor;

use std::io::{self, Write};

use fandhe_ai::interop::safetensors::{load_safetensors_f32, save_safetensors_f32};
use fandhe_ai::nn::{ForwardHooked, Module, ModuleDict, ModuleList, Sequential};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::Model;
use crate::outcome::{Answer, Stop, attempt};
use crate::protocol::{Reply, Request, Task};

fn main() -> io::Result<()> {
    outcome::record_panics();
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}", greeting::greeting())?;
    let mut model = Model::default();
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let outcome = attempt(|| {
            let Request { faults, task } = Request::deserialize(&request)
                .map_err(|error| Stop::BridgeBug(format!("cannot read the request: {error}")))?;
            model.arm(faults)?;
            perform(&mut model, task)
        });
        let reply = Reply {
            id: request["id"].clone(),
            outcome: outcome.into(),
            log: model.take_log(),
        };
        writeln!(stdout, "{}", serde_json::to_string(&reply)?)?;
    }
    Ok(())
}

fn perform(model: &mut Model, task: Task) -> Answer {
    Ok(match task {
        Task::Build { blueprint } => json!(model.rebuild(blueprint.nodes)?),
        Task::Inspect => json!(model.inspect()),
        Task::NamedParameters { node } => tensor::listing(model.get(node)?.named_parameters()),
        Task::SetParameter { node, name, value } => {
            json!(model.get_mut(node)?.set_parameter(&name, value.0)?)
        }
        Task::StateDict { node } => {
            model.held = model.get(node)?.state_dict();
            tensor::listing(&model.held)
        }
        Task::LoadStateDict { node, state, hold } => {
            let state = match state {
                Some(pairs) => pairs.into_iter().map(|(key, t)| (key, t.0)).collect(),
                None => model.held.clone(),
            };
            if hold {
                model.held = state.clone();
            }
            json!(model.get_mut(node)?.load_state_dict(state)?)
        }
        Task::HeldState => tensor::listing(&model.held),
        Task::OverwriteHeld => json!(model.held.values_mut().try_for_each(tensor::overwrite)?),
        Task::SetTraining { node, flag } => json!(model.get_mut(node)?.set_training(flag)),
        Task::Training { node } => json!(model.get(node)?.training()),
        Task::SetRequiresGrad { node, flag } => {
            json!(model.get_mut(node)?.set_requires_grad(flag)?)
        }
        Task::Freeze { node } => json!(model.get_mut(node)?.freeze()?),
        Task::RequiresGrad { node } => json!(model.get(node)?.requires_grad()),
        Task::Children { node } => model.numbered(model.get(node)?.children()),
        Task::ChildrenMut { node } => model.children_mut(node)?,
        Task::NamedModules { node } => model.numbered(model.get(node)?.named_modules()),
        Task::ParameterCount { node } => json!(model.get(node)?.parameter_count().to_string()),
        Task::TypeName { node } => json!(model.get(node)?.type_name()),
        Task::Describe { node } => json!(fandhe_ai::nn::summary(model.get(node)?)),
        Task::Insert { node, name, child } => json!(model.insert(node, name, child)?),
        Task::Forward { node, input } => model.forward(node, &input.0)?,
        Task::Gradients {
            node,
            input,
            flag_between,
            again,
        } => model.gradients(node, &input.0, flag_between, again)?,
        Task::Save { node, path } => {
            let state = model.get(node)?.state_dict();
            json!(save_safetensors_f32(&path, &state).map_err(Stop::file_error)?)
        }
        Task::Load { rename, ignore, .. } if !(rename.is_empty() && ignore.is_empty()) => {
            return Err(Stop::Unsupported("the crate cannot rename or waive keys"));
        }
        Task::Load { node, path, .. } => {
            let state = load_safetensors_f32(&path).map_err(Stop::file_error)?;
            json!(model.get_mut(node)?.load_state_dict(state)?)
        }
        Task::Run {
            functions,
            programs,
        } => tapes::run(functions, &programs)?,
        Task::IsModule { name } => json!(match name.as_str() {
            "ModuleList" => is_module::<ModuleList>(),
            "Sequential" => is_module::<Sequential>(),
            "ModuleDict" => is_module::<ModuleDict>(),
            "ForwardHooked" => is_module::<ForwardHooked<Sequential>>(),
            _ => return Err(Stop::Unsupported("the crate has no such type")),
        }),
        Task::Unknown => return Err(Stop::Unsupported("the bridge has no such operation")),
    })
}

/// The compiler judges this: the bridge doesn't build unless `M` is a Module.
#[expect(clippy::extra_unused_type_parameters)]
fn is_module<M: Module>() -> bool {
    true
}
