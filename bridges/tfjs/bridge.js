// Serves TensorFlow.js to nn-conformance, as docs/protocol.md specifies.
"use strict";

const readline = require("node:readline");
const tf = require("@tensorflow/tfjs-core");
const tfl = require("@tensorflow/tfjs-layers");
require("@tensorflow/tfjs-backend-cpu");

class Unsupported extends Error {}
class Injected extends Error {}

function native({ shape, packed }) {
  return tf.tensor(new Float32Array(new Uint8Array(Buffer.from(packed, "base64")).buffer), shape);
}

function wire(tensor) {
  if (!tensor) return null;
  const { buffer } = new Float32Array(tensor.dataSync());
  return { shape: tensor.shape, packed: Buffer.from(buffer).toString("base64") };
}

// The suite's keys have dots where the library's have slashes, so the two change places.
const respelled = (key) => key.replace(/[./]/g, (mark) => (mark === "." ? "/" : "."));
const listing = (pairs) => pairs.map(([name, tensor]) => [respelled(name), wire(tensor)]);
const named = (module) => module.weights.map((weight) => [weight.originalName, weight.read()]);

/** A node's own weights, and its own part of the forward. */
class Probe extends tfl.layers.Layer {
  constructor(name, node) {
    super({ name });
    this.node = node;
  }

  build() {
    const add = (trainable) => ({ name, value, broadcast_to }) => {
      if (broadcast_to) throw new Unsupported("a weight is no broadcast view");
      const initializer = { apply: () => native(value) };
      return [name, this.addWeight(name, value.shape, "float32", initializer, null, trainable)];
    };
    this.parameters = (this.node.parameters ?? []).map(add(true));
    this.buffers = (this.node.buffers ?? []).map(add(false));
    this.trainable = !this.node.frozen;
  }

  call(inputs) {
    const [x] = [inputs].flat();
    if (this.node.trait === "relaying") return x;
    const squares = this.parameters.map(([, p]) => tf.sum(tf.mul(p.read(), p.read())));
    return squares.reduce((sum, each) => tf.add(sum, each), tf.sum(tf.add(x, x)));
  }
}

/** Passes its input on. It gives a built-in layer its width in a tree that is never run. */
class Joint extends Probe {
  constructor(name, width) {
    super(name, { trait: "relaying" });
    this.computeOutputShape = () => [null, width];
  }
}

let modules, probes, held, optimizer, functionLog, warnings;

/** A Layer finds no layers in its fields, so a node with children is a model, as is the root. */
function make(nodes, number) {
  const { kind, children = [], features } = nodes[number];
  const name = `n${number}`;
  if (kind === "linear") {
    const kernelInitializer = tfl.initializers.glorotUniform({ seed: number + 1 });
    modules[number] = tfl.layers.dense({ name, units: features[1], kernelInitializer });
  } else if (kind === "batchnorm") modules[number] = tfl.layers.batchNormalization({ name });
  else if (kind === "layer") modules[number] = probes[number] = new Probe(name, nodes[number]);
  if (number > 0 && kind !== "sequential" && !children.length) return modules[number];

  const layers = [];
  const append = (layer, at) => {
    const [width] = nodes[at].features ?? [];
    if (width) layers.push(new Joint(`${name}_joint${layers.length}`, width));
    layers.push(layer);
  };
  if (modules[number]) append(modules[number], number);
  for (const [, child] of children) append(modules[child] ?? make(nodes, child), child);
  const input = { name: `${name}_input`, shape: [1], inputShape: [1] };
  if (kind === "sequential") {
    layers.unshift(tfl.layers.inputLayer(input));
    return (modules[number] = tfl.sequential({ name, layers }));
  }
  const inputs = tfl.input(input);
  const outputs = layers.reduce((x, layer) => layer.apply(x), inputs);
  return (modules[number] = tfl.model({ name: `${name}_model`, inputs, outputs }));
}

const run = (node, x) => modules[node].apply(x, { training: true });

function differentiate(node, input, weights) {
  let y;
  const x = tf.variable(native(input));
  const loss = () => tf.sum(tf.mul((y = tf.keep(run(node, x))), weights ? native(weights) : 1));
  const variables = modules[node].trainableWeights.map((weight) => weight.read());
  const { [x.name]: ofInput, ...grads } = tf.variableGrads(loss, [x, ...variables]).grads;
  return { y, ofInput, grads };
}

/** A scripted function for tf.customGrad. */
function scripted(script, number) {
  let fails = script.fails;
  const record = (method, call) => {
    functionLog.push({ method, function: number, ...call });
    if (fails !== method) return;
    fails = null;
    throw new Injected(`injected fault in ${method}`);
  };
  const raised = (base, others) => {
    const total = others.reduce((sum, each) => each.dataSync().reduce((a, b) => a + b, sum), 0);
    return tf.tensor(native(base).dataSync().map((x) => x + total), base.shape);
  };
  return tf.customGrad((...inputs) => {
    const save = inputs.pop();
    record("forward", { inputs: inputs.map(wire) });
    const value = script.echoes ? inputs[0] : raised(script.output, inputs);
    save([value, ...inputs]);
    const gradFunc = (dy, [output, ...saved]) => {
      record("backward", { inputs: saved.map(wire), out_value: wire(output), upstream: wire(dy) });
      return script.gradients.map((base) => (script.echoes ? dy : base && raised(base, [dy])));
    };
    return { value, gradFunc };
  });
}

/** Each with the native call that it makes. */
const operations = {
  build: ["", ({ blueprint: { nodes } }) => {
    [modules, probes] = [nodes.map(() => null), nodes.map(() => null)];
    make(nodes, 0);
  }],
  inspect: ["", () => probes.map((probe) => {
    if (!probe) return {};
    const values = probe.parameters.concat(probe.buffers).map(([at, w]) => [at, wire(w.read())]);
    return { values: Object.fromEntries(values), flag: probe.trainable };
  })],
  named_parameters: ["model.weights", ({ node }) => listing(named(modules[node]))],
  state_dict: ["model.getWeights(), by name", ({ node }) => {
    const tensors = modules[node].getWeights();
    return listing((held = modules[node].weights.map((w, at) => [w.originalName, tensors[at]])));
  }],
  held_state: ["", () => listing(held)],
  overwrite_held: ["variable.assign", () => {
    for (const [, tensor] of held) tensor.assign?.(tf.fill(tensor.shape, -777));
  }],
  load_state_dict: ["model.loadWeights(weights, true)", ({ node, state, hold }) => {
    if (!modules[node].loadWeights) throw new Unsupported("only a model loads weights by name");
    const given = state?.map(([key, value]) => [respelled(key), native(value)]) ?? held;
    if (hold) held = given;
    modules[node].loadWeights(Object.fromEntries(given), true);
  }],
  set_requires_grad: ["layer.trainable = flag", ({ node, flag }) => {
    modules[node].trainable = flag;
  }],
  children: ["model.layers", ({ node }) => (modules[node].layers ?? [])
    .filter((layer) => modules.includes(layer)) // Not the inputs and joints that `make` adds.
    .map((layer) => [layer.name, modules.indexOf(layer)])],
  requires_grad: ["layer.trainable", ({ node }) => modules[node].trainable],
  parameter_count: ["layer.countParams()", ({ node }) => String(modules[node].countParams())],
  forward: ["layer.apply", ({ node, input }) => wire(run(node, native(input)))],
  forward_in_mode: ["layer.apply(input, { training })", ({ node, input, training }) => (
    wire(modules[node].apply(native(input), { training }))
  )],
  gradients: ["tf.variableGrads of model.trainableWeights", ({ node, input, weights, ...rest }) => {
    if (rest.flag_between != null) throw new Unsupported("forward and backward are one call");
    const { y, ofInput, grads } = differentiate(node, input, weights);
    const byName = named(modules[node]).map(([name, variable]) => [name, grads[variable.name]]);
    const gradients = Object.fromEntries(listing(byName));
    return { output: wire(y), input_gradient: wire(ofInput), gradients };
  }],
  optimizer: ["tf.train.sgd or tf.train.momentum", ({ lr, momentum, weight_decay }) => {
    if (weight_decay) throw new Unsupported("an optimizer has no weight decay");
    optimizer = momentum ? tf.train.momentum(lr, momentum) : tf.train.sgd(lr);
  }],
  train: ["tf.variableGrads and optimizer.applyGradients", ({ input, weights, freezing }) => {
    const { grads } = differentiate(0, input, weights);
    if (freezing != null) modules[freezing].trainable = false;
    optimizer.applyGradients(grads);
  }],
  custom: ["tf.customGrad"],
  run_graph: ["tf.variableGrads", ({ functions, steps, differentiate: isWanted }) => {
    const customs = functions.map(scripted);
    const leaf = (tensor, tracked = true) => (tracked ? tf.variable(tensor) : tensor);
    const values = steps.map(({ value, tracked }) => value && leaf(native(value), tracked));
    const variables = values.filter((value) => value instanceof tf.Variable);
    const evaluate = () => {
      steps.forEach(({ op, inputs, function: number = 0 }, at) => {
        const call = { add: tf.add, multiply: tf.mul, sum: tf.sum, custom: customs[number] }[op];
        if (call) values[at] = call(...inputs.map((earlier) => values[earlier]));
      });
      return values.at(-1);
    };
    if (!isWanted) return { output: wire(evaluate()) };
    const { value, grads } = tf.variableGrads(evaluate, variables);
    return { output: wire(value), gradients: variables.map(({ name }) => wire(grads[name])) };
  }],
};

/** An error is a refusal only if the library threw it, or passed on a scripted function's. */
function outcome(request) {
  try {
    return { status: "ok", value: operations[request.op][1](request) };
  } catch (error) {
    const { message, stack } = error;
    if (error instanceof Unsupported) return { status: "unsupported", message };
    if (message.includes("call stack size")) return { status: "crashed", message };
    const isLibrarys = /^\s+at .*/m.exec(stack)[0].includes("@tensorflow");
    if (!isLibrarys && !(error instanceof Injected)) return { status: "error", message: stack };
    return { status: "refused", message: message.replaceAll("/", ".") };
  }
}

tf.scalar(0); // The first tensor prints a note about Node, which is no warning about a case.
console.warn = (text) => warnings.push(String(text));
console.log(JSON.stringify({
  protocol: 1,
  name: "tfjs",
  version: tfl.version_layers,
  features: ["packed", "weights", "relaying", "echoing"],
  abilities: {
    kinds: ["layer", "sequential", "linear", "batchnorm"],
    buffers: true,
    sharing: ["modules"],
    log: ["function"],
    faults: ["function"],
  },
  operations: Object.fromEntries(Object.entries(operations).map(([op, [call]]) => [op, call])),
}));
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  [functionLog, warnings] = [[], []];
  const reply = { id: request.id, ...outcome(request), function_log: functionLog, warnings };
  console.log(JSON.stringify(reply));
});
