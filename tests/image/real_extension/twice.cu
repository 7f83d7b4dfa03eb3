#include <Python.h>
#include <c10/core/DeviceType.h>

__global__ void twice(float* values) { values[threadIdx.x] *= 2; }

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice"};

PyMODINIT_FUNC PyInit_twice() {
    PyObject* created = PyModule_Create(&module);
    PyModule_AddStringConstant(created, "device", c10::DeviceTypeName(c10::kCUDA).c_str());
    return created;
}
