#include "python/native/module.h"

#include "python/native/errors.h"

// NOLINTNEXTLINE(*): the macro's declarations are nanobind's.
NB_MODULE(_native, module) {
  using namespace sluice::python;  // NOLINT(google-build-using-namespace)
  // It would report each object that a program still holds when it ends.
  nb::set_leak_warnings(false);
  TranslateErrors();
  // A class comes before the functions that name it.
  BindSites(module);
  BindValues(module);
  BindGraph(module);
  BindMathOps(module);
  BindArrayOps(module);
  BindControlFlow(module);
  BindLayers(module);
  BindTraining(module);
  BindDeviceArray(module);
  BindSession(module);
  BindFiles(module);
}
