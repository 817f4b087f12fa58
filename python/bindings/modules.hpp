#pragma once

#include "annotations.hpp"

namespace kinema::python {

// One for each source file. Argument names, defaults and docstrings are in python/kinema.
void bind_core(nb::module_& module);
void bind_primitives(nb::module_& module);
void bind_planning(nb::module_& module);
void bind_preprocessing(nb::module_& module);
void bind_control(nb::module_& module);
void bind_recognition(nb::module_& module);
void bind_segmentation(nb::module_& module);
void bind_io(nb::module_& module);
void bind_model_files(nb::module_& module);
void bind_device_development(nb::module_& module);
void bind_development(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_signatures(nb::module_& module);

}  // namespace kinema::python
