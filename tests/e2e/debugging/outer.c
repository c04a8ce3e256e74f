/* An extension module that passes each call on to a library. */
#include <Python.h>

void inner_run(const char *work);

static PyObject *outer_run(PyObject *module, PyObject *work) {
    inner_run(PyUnicode_AsUTF8(work));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"run", outer_run, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "outer", NULL, 0, methods};

PyMODINIT_FUNC PyInit_outer(void) { return PyModuleDef_Init(&module); }
