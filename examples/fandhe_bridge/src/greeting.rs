//! The first line: what the bridge can do, and why it cannot do the rest.

use serde_json::{Value, json};

pub fn greeting() -> Value {
    let no_attributes = "Rust has no attributes to assign to";
    json!({
        "protocol": 1,
        "name": "fandhe-ai",
        "version": "0.13.0", // Cargo.toml pins it.
        "operations": {
            "build": "",
            "inspect": "",
            "named_parameters": "Module::named_parameters",
            "set_parameter": "Module::set_parameter",
            "state_dict": "Module::state_dict",
            "load_state_dict": "Module::load_state_dict",
            "held_state": "",
            "overwrite_held": "*tensor = other",
            "set_training": "Module::set_training",
            "training": "Module::training",
            "set_requires_grad": "Module::set_requires_grad",
            "freeze": "Module::freeze",
            "requires_grad": "Module::requires_grad",
            "children": "Module::children",
            "children_mut": "Module::children_mut",
            "named_modules": "Module::named_modules",
            "parameter_count": "Module::parameter_count",
            "type_name": "Module::type_name",
            "describe": "nn::summary",
            "insert": "ModuleDict::insert, ModuleList::push or Sequential::push",
            "forward": "Module::forward",
            "gradients": "Module::forward, Tape::backward and Gradients::get",
            "save": "save_safetensors_f32(path, &module.state_dict())",
            "load": "module.load_state_dict(load_safetensors_f32(path)?)",
            "is_module": "the bound M: Module",
            "run": "",
            "leaf": "Tape::var or Tape::var_no_grad",
            "add": "Var::add",
            "multiply": "Var::mul",
            "sum": "Var::sum",
            "custom": "Tape::custom",
            "value": "Var::to_tensor",
            "backward": "Tape::backward",
            "accumulate": "Tape::backward_accumulate",
            "gradient": "Gradients::get",
            "reset": "Tape::reset",
        },
        "unsupported": {
            "tracked": "Var::requires_grad is private to the crate",
            "interface": "a Rust program cannot list a trait's methods",
            "construct": "Rust has no base classes",
            "assign": no_attributes,
            "register": no_attributes,
            "delete": no_attributes,
            "add_to_attribute": no_attributes,
            "attribute": no_attributes,
        },
    })
}
