/* An extension module in two releases. -DSECOND builds the later. */
#include <Python.h>

#ifdef SECOND
#define RELEASES(first, second) second
#else
#define RELEASES(first, second) first
#endif

static PyObject *nothing(PyObject *self, PyObject *arguments) { Py_RETURN_NONE; }
static PyObject *get_count(PyObject *self, void *closure) { return PyLong_FromLong(0); }
static int set_count(PyObject *self, PyObject *value, void *closure) { return 0; }

static PyGetSetDef attributes[] = {{"count", get_count, RELEASES(set_count, NULL)}, {NULL}};

static PyTypeObject counter = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "native.Counter",
    .tp_doc = RELEASES("Counter(start=0)\n--\n\n", "Counter(start)\n--\n\n"),
    .tp_basicsize = sizeof(PyObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | RELEASES(Py_TPFLAGS_BASETYPE, 0),
    .tp_new = PyType_GenericNew,
    .tp_getset = attributes,
};

static PyMethodDef functions[] = {
    {"scale", nothing, METH_VARARGS, RELEASES("scale(x, factor=2)\n--\n\n", "scale(x)\n--\n\n")},
    {"bound", nothing, METH_VARARGS, RELEASES("bound(arg0: int) -> None", "bound(arg0: str) -> None")},
    {"opaque", nothing, METH_VARARGS, "Says nothing of its parameters."},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1, functions};

PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module == NULL || PyModule_AddType(module, &counter) < 0 ||
        PyModule_AddIntConstant(module, "LIMIT", RELEASES(1, 2)) < 0) {
        Py_XDECREF(module);
        return NULL;
    }
    return module;
}
