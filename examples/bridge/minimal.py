import json
import sys

import twig  # the library under test


def build(nodes, number=0):
    node = nodes[number]
    weights = {each["name"]: array(each["value"]) for each in node.get("parameters", [])}
    parts = {name: build(nodes, child) for name, child in node.get("children", [])}
    return twig.Module(weights, parts)


def array(tensor):
    return twig.Array(tensor["shape"], tensor["data"])


def answer(request):
    global model, held
    match request["op"]:
        case "build":
            model = build(request["blueprint"]["nodes"])
        case "state_dict":
            held = model.dump()
            return [[key, {"shape": a.shape, "data": a.items}] for key, a in held.items()]
        case "load_state_dict":
            given = request["state"]
            model.restore(held if given is None else {key: array(t) for key, t in given})


operations = {"build": "", "state_dict": "Module.dump", "load_state_dict": "Module.restore"}
greeting = {"protocol": 1, "name": "twig", "version": "1.0", "operations": operations}
print(json.dumps(greeting | {"abilities": {"kinds": ["layer"]}}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    try:
        reply = {"status": "ok", "value": answer(request)}
    except twig.Error as error:
        reply = {"status": "refused", "message": str(error)}
    except Exception as error:  # The bridge's own bug is no refusal.
        reply = {"status": "error", "message": repr(error)}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
