/* What `host.c` needs of `pyembed.h`, on stock libpython. With KEEP_FUNCTION, only the first call
 * looks at the name. PYTHON is the interpreter, and MODULES the directory of the app and its wheels. */

#include <Python.h>

#include "pyembed.h"

static PyThreadState *main_thread;

int pyembed_start(int argc, char *const *argv, uint32_t flags) {
    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.install_signal_handlers = config.parse_argv = config.user_site_directory = 0;
    PyConfig_SetBytesArgv(&config, argc, argv);
    PyConfig_SetBytesString(&config, &config.executable, PYTHON);
    PyConfig_SetBytesString(&config, &config.pythonpath_env, MODULES);
    PyStatus status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status)) return PYEMBED_FAILED;
    main_thread = PyEval_SaveThread();
    return PYEMBED_OK;
}

static PyObject *find(const char *name) {
    const char *colon = strchr(name, ':');
    PyObject *module_name = PyUnicode_FromStringAndSize(name, colon - name);
    PyObject *module = PyImport_Import(module_name);
    PyObject *function = module ? PyObject_GetAttrString(module, colon + 1) : NULL;
    Py_XDECREF(module);
    Py_DECREF(module_name);
    return function;
}

int pyembed_call(const char *name, const void *data, size_t length, pyembed_bytes *result) {
    PyGILState_STATE state = PyGILState_Ensure();
    static PyObject *function;
    if (!function) function = find(name);
    PyObject *argument = PyBytes_FromStringAndSize(data, length);
    PyObject *returned = function ? PyObject_CallOneArg(function, argument) : NULL;
    int status = returned && PyBytes_Check(returned) ? PYEMBED_OK : PYEMBED_EXCEPTION;
    if (status == PYEMBED_OK) {
        result->length = PyBytes_GET_SIZE(returned);
        result->data = memcpy(malloc(result->length + 1), PyBytes_AS_STRING(returned), result->length + 1);
    }
    Py_XDECREF(returned);
    Py_DECREF(argument);
#ifndef KEEP_FUNCTION
    Py_CLEAR(function);
#endif
    PyGILState_Release(state);
    return status;
}

void pyembed_free(pyembed_bytes *bytes) {
    free(bytes->data);
}

int pyembed_shut_down(void) {
    PyEval_RestoreThread(main_thread);
    return Py_FinalizeEx();
}
