// The parts of the extension module. Each adds the classes and functions of one source file.

#pragma once

#include "python/native/handles.h"

namespace sluice::python {

void BindSites(nb::module_& module);
void BindValues(nb::module_& module);
void BindGraph(nb::module_& module);
void BindMathOps(nb::module_& module);
void BindArrayOps(nb::module_& module);
void BindControlFlow(nb::module_& module);
void BindLayers(nb::module_& module);
void BindTraining(nb::module_& module);
void BindDeviceArray(nb::module_& module);
void BindSession(nb::module_& module);
void BindFiles(nb::module_& module);

}  // namespace sluice::python
