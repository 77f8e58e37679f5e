"""TensorFlow.js's failures, shown with its own API. conformance/remedies has the silent causes."""

import pytest

pytestmark = pytest.mark.framework("bridges")

SETUP = """
import assert from "node:assert/strict";
import * as tf from "@tensorflow/tfjs-core";
import * as tfl from "@tensorflow/tfjs-layers";
import "@tensorflow/tfjs-backend-cpu";
tf.enableProdMode(); // no note about running in Node
const dense = (name) => tfl.layers.dense({ name, units: 1, inputDim: 1, useBias: false });
const pair = tfl.sequential({ layers: [dense("b"), dense("a")] });
const names = (model) => model.weights.map((weight) => weight.originalName);
const state = (model) => Object.fromEntries(model.weights.map((w) => [w.originalName, w.read()]));
const gradient = (gradFunc) => {
  const product = tf.customGrad((x, y) => ({ value: tf.mul(x, y), gradFunc }));
  const x = tf.variable(tf.ones([2]));
  return tf.variableGrads(() => tf.sum(product(x, tf.ones([2]))), [x]).grads[x.name];
};
"""


def confirms(*clauses, script):
    return pytest.param(script, id=clauses[0], marks=pytest.mark.confirms(*clauses))


SCRIPTS = [
    confirms(
        "load.keys-listed",
        script="""
        const extra = { ...state(pair), first: tf.ones([1]), second: tf.ones([1]) };
        assert.throws(() => pair.loadWeights(extra), /no target variable: first$/);
        assert.throws(() => pair.loadWeights({}), /not set: b.kernel,a.kernel/);
        """,
    ),
    confirms(
        "param.order",
        script="""
        assert.deepEqual(names(pair), ["b/kernel", "a/kernel"]);
        pair.layers[0].trainable = false;
        assert.deepEqual(names(pair), ["a/kernel", "b/kernel"]);
        """,
    ),
    confirms(
        "param.count",
        "register.buffer",
        script="""
        const norm = tfl.layers.batchNormalization({ name: "norm", inputShape: [3] });
        const model = tfl.sequential({ layers: [norm] });
        assert.equal(model.countParams(), 12); // for 6 that train
        assert(names(model).includes("norm/moving_mean"));
        """,
    ),
    confirms(
        "param.tied",
        "state.round-trip",
        script="""
        const layer = dense("tied");
        const model = tfl.sequential({ layers: [layer, layer] });
        assert.deepEqual(names(model), ["tied/kernel", "tied/kernel"]);
        assert.throws(() => model.loadWeights(state(model)), /Duplicate weight name/);
        """,
    ),
    confirms(
        "freeze.reported",
        script="""
        pair.trainable = false;
        assert.deepEqual(pair.trainableWeights, []);
        assert(pair.layers.every((layer) => layer.trainable));
        """,
    ),
    confirms(
        "custom.none-allowed",
        script="""
        assert.throws(() => gradient((dy) => [dy, null]), /a list of only tensors/);
        """,
    ),
    confirms(
        "custom.gradient-shape",
        script="""
        assert.throws(() => gradient((dy) => [tf.ones([5]), dy]), /does not match the shape/);
        assert.deepEqual(gradient((dy) => [dy, tf.ones([5])]).arraySync(), [1, 1]);
        """,
    ),
    confirms(
        "custom.name",
        script="""
        const doubled = (x) => ({ value: tf.add(x, x), gradFunc: (dy) => [dy, dy] });
        const isNameless = ({ message }) => /same number/.test(message) && !/doubled/.test(message);
        assert.throws(() => tf.grad(tf.customGrad(doubled))(tf.scalar(1)), isNameless);
        """,
    ),
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_failure_shows(script, run_js):
    assert run_js("tfjs", SETUP + script) == (0, "")
