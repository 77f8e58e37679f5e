//! Builds a blueprint from probes and the crate's own containers.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use bridge_protocol::{Answer, Call, Edge, Kind, Node, Parameter, Stop};
use fandhe_ai::Tensor;
use fandhe_ai::nn::{ForwardHooked, Module, ModuleDict, ModuleList, Sequential};
use fandhe_ai_autodiff::nn::{BatchNorm1d, Linear};

use crate::layers::Builtin;
use crate::probes::{Bare, Body, Boxes, Case, Listing, Probe, Seen, Store, Unpaired};
use crate::tensor::{by_columns, native, wire};

const ONE_OWNER: &str = "a container owns its children, so none is shared or closes a cycle";

/// A module whose type can be recovered, for the calls that are not Module's.
pub trait Typed: Module + Any {
    /// The module inside a ForwardHooked, which is not one of its children.
    fn wrapped(&self) -> Option<&dyn Module> {
        None
    }
}

impl<M: Typed> Typed for ForwardHooked<M> {
    fn wrapped(&self) -> Option<&dyn Module> {
        Some(self.inner())
    }
}

impl Typed for ModuleList {}
impl Typed for Sequential {}
impl Typed for ModuleDict {}
impl Typed for Builtin<Linear> {}
impl Typed for Builtin<BatchNorm1d> {}
impl Typed for Listing {}
impl Typed for Unpaired {}
impl<S: Store + 'static> Typed for Probe<S> {}
impl<Field: 'static> Typed for Bare<Field> {}

/// A module's address and size. The size tells a wrapper from its first field.
#[derive(PartialEq, Eq, Hash)]
pub struct Place(*const (), usize);

impl Place {
    /// None for a zero-sized module, whose address says nothing.
    pub fn of(module: &dyn Module) -> Option<Self> {
        let size = size_of_val(module);
        (size > 0).then(|| Place(ptr::from_ref(module).cast(), size))
    }
}

/// The modules of one case.
#[derive(Default)]
pub struct Forest {
    pub case: Rc<Case>,
    /// The modules that no other holds.
    pub roots: HashMap<usize, Box<dyn Typed>>,
    pub numbers: HashMap<Place, usize>,
}

impl Forest {
    pub fn build(nodes: Vec<Node>) -> Answer<Self> {
        nodes.iter().try_for_each(check)?;
        let case = Rc::new(Case {
            shared: shared(&nodes).map(|n| (n, OnceCell::new())).collect(),
            states: RefCell::new(vec![Seen::default(); nodes.len()]),
            nodes,
            ..Case::default()
        });
        let mut forest = Forest { case: case.clone(), ..Forest::default() };
        let is_generic = |node: &&Node| matches!(node.kind, Kind::Hooked | Kind::Wrapper);
        let generic = case.nodes.iter().filter(is_generic);
        let inline: HashSet<usize> = generic.map(|node| node.children[0].1).collect();
        if inline.iter().any(|number| case.shared.contains_key(number)) {
            return Err(Stop::Unsupported(ONE_OWNER));
        }
        // Children first. An inline child is made along with its parent.
        for number in (0..case.nodes.len()).rev().filter(|n| !inline.contains(n)) {
            let module = forest.make(number, Vec::new())?;
            forest.remember(number, module.as_ref());
            match case.shared.get(&number) {
                Some(cell) => _ = cell.set(module),
                None => _ = forest.roots.insert(number, module),
            }
        }
        Ok(forest)
    }

    fn remember(&mut self, number: usize, module: &dyn Module) {
        self.numbers.extend(Place::of(module).zip(Some(number)));
        let mut node = &self.case.nodes[number];
        while node.kind == Kind::Hooked {
            node = &self.case.nodes[node.children[0].1];
        }
        if node.kind == Kind::Wrapper {
            let place = Place::of(module.children()[0].1);
            self.numbers.extend(place.zip(Some(node.children[0].1)));
        }
    }

    /// Makes a node, inside the hooked nodes `hooks`, the outermost first.
    fn make(&mut self, number: usize, hooks: Vec<usize>) -> Answer<Box<dyn Typed>> {
        let case = self.case.clone();
        let node = &case.nodes[number];
        let hooks = Hooks(&case, hooks);
        match node.kind {
            Kind::Hooked => self.make(node.children[0].1, [hooks.1, vec![number]].concat()),
            Kind::Probe => hooks.around(Probe(self.boxing_body(number)?)),
            Kind::Unpaired => hooks.around(Unpaired(self.boxing_body(number)?)),
            Kind::Listing => hooks.around(Listing(self.boxing_body(number)?)),
            Kind::Wrapper => match node.children[..] {
                [(_, child)] if case.nodes[child].kind == Kind::Probe => {
                    let first_field = Probe(self.boxing_body(child)?);
                    hooks.around(Probe(self.body(number, first_field)?))
                }
                _ => Err(Stop::Unsupported("a wrapper's one field is a probe")),
            },
            Kind::Bare => hooks.around(Bare(0u8)),
            Kind::Fieldless => hooks.around(Bare(())),
            Kind::List => {
                let members = self.take(&node.children)?.into_iter();
                hooks.around(members.map(|(_, member)| member).collect::<ModuleList>())
            }
            Kind::Sequential => {
                let mut sequential = Sequential::new();
                for (_, member) in self.take(&node.children)? {
                    sequential.push(member);
                }
                hooks.around(sequential)
            }
            Kind::Dict => hooks.around(ModuleDict::from_pairs(self.take(&node.children)?)?),
            Kind::Linear => {
                let (inputs, outputs) = (node.features[0], node.features[1]);
                hooks.around(Builtin(Linear::new(inputs, outputs, true, number as u64)?))
            }
            Kind::Batchnorm => {
                hooks.around(Builtin(BatchNorm1d::new(node.features[0], 1e-5, 0.1)?))
            }
            Kind::Layer => Err(Stop::Unsupported("Rust has no registration by assignment")),
        }
    }

    /// Hands a module over to its one owner.
    pub fn give_up(&mut self, number: usize) -> Answer<Box<dyn Module>> {
        let module = self.roots.remove(&number);
        Ok(module.ok_or(Stop::Unsupported(ONE_OWNER))?)
    }

    fn take(&mut self, edges: &[Edge]) -> Answer<Vec<(String, Box<dyn Module>)>> {
        let take = |(name, number): &Edge| Ok((name.clone(), self.give_up(*number)?));
        edges.iter().map(take).collect()
    }

    fn boxing_body(&mut self, number: usize) -> Answer<Body<Boxes>> {
        let case = self.case.clone();
        let owned = held_by(&case.nodes[number]).filter(|child| !case.shared.contains_key(child));
        let boxes = owned.map(|child| Ok((child, self.give_up(child)?)));
        let boxes = boxes.collect::<Answer<_>>()?;
        self.body(number, boxes)
    }

    fn body<S>(&self, number: usize, owned: S) -> Answer<Body<S>> {
        let node = &self.case.nodes[number];
        let state = &mut self.case.states.borrow_mut()[number];
        state.flag = Some(!node.frozen);
        let mut parameters = Vec::new();
        for parameter in &node.parameters {
            let (name, tensor) = (&parameter.name, tensor_of(parameter)?);
            state.values.insert(name.clone(), tensor.clone());
            parameters.push((name.clone(), tensor));
        }
        Ok(Body { owned, number, parameters, training: true, case: self.case.clone() })
    }
}

struct Hooks<'a>(&'a Case, Vec<usize>);

impl Hooks<'_> {
    /// ForwardHooked is generic, so each depth of nesting is a type of its own.
    fn around(&self, inner: impl Typed) -> Answer<Box<dyn Typed>> {
        Ok(match self.1[..] {
            [] => Box::new(inner),
            [a] => Box::new(self.hook(a, inner)),
            [a, b] => Box::new(self.hook(a, self.hook(b, inner))),
            [a, b, c] => Box::new(self.hook(a, self.hook(b, self.hook(c, inner)))),
            _ => return Err(Stop::Unsupported("the bridge nests at most three hooks")),
        })
    }

    fn hook<M: Module>(&self, node: usize, inner: M) -> ForwardHooked<M> {
        let plan = self.0.plan.clone();
        ForwardHooked::new(inner, move |context| {
            let call = Call {
                node,
                method: "hook",
                input_shape: Some(context.input_shape().to_vec()),
                output_shape: Some(context.output_shape().to_vec()),
                output_value: Some(wire(&context.output_value()?)),
                ..Call::default()
            };
            plan.during(call, || Ok(()))
        })
    }
}

/// The nodes that a node owns, or shares.
pub fn held_by(node: &Node) -> impl Iterator<Item = usize> {
    let children = node.children.iter().map(|(_, number)| number);
    children.chain(&node.spares).copied()
}

/// The nodes that are held twice, or that close a cycle.
fn shared(nodes: &[Node]) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    let holders = nodes.iter().enumerate();
    holders
        .flat_map(|(parent, node)| held_by(node).map(move |child| (parent, child)))
        .filter(move |&(parent, child)| !seen.insert(child) || child <= parent)
        .map(|(_, child)| child)
}

/// Whether a node can lend all these children mutably at once.
pub fn check_lending(node: &Node, edges: &[Edge]) -> Answer<()> {
    let mut held: HashSet<usize> = held_by(node).collect();
    if edges.iter().all(|(_, child)| held.remove(child)) {
        return Ok(());
    }
    Err(Stop::Unsupported("a module can lend out only what it owns, and each child once"))
}

fn check(node: &Node) -> Answer<()> {
    if matches!(node.r#trait.as_deref(), Some("equal" | "falsy")) {
        return Err(Stop::Unsupported("a dyn Module has no equality or truth"));
    }
    check_lending(node, node.mutable_children.as_deref().unwrap_or_default())
}

fn tensor_of(parameter: &Parameter) -> Answer<Tensor<f32>> {
    let tensor = native(&parameter.value);
    if parameter.tied_to.is_some() {
        Err(Stop::Unsupported("a Tensor is a value, so none is tied"))
    } else if let Some(shape) = &parameter.broadcast_to {
        Ok(tensor.broadcast_to(shape).expect("a shape that it broadcasts to"))
    } else if parameter.column_major {
        Ok(by_columns(&tensor))
    } else {
        Ok(tensor)
    }
}
