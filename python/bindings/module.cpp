#include <cstdlib>

#include "arrays.hpp"
#include "modules.hpp"

NB_MODULE(_kinema, module) {
  using namespace kinema::python;
  module.attr("version") = KINEMA_VERSION;
  // Other packages often keep a model alive until the interpreter exits, which is not a leak.
  nanobind::set_leak_warnings(false);
  // The stub generator imports this module alone, in an environment that may lack NumPy.
  if (std::getenv("NB_STUBGEN") == nullptr) {  // NOLINT(concurrency-mt-unsafe): the GIL is held.
    import_array_functions();
  }
  bind_core(module);
  bind_primitives(module);
  bind_planning(module);
  bind_preprocessing(module);
  bind_control(module);
  bind_recognition(module);
  bind_segmentation(module);
  bind_io(module);
  bind_model_files(module);
  bind_development(module);
  bind_device_development(module);
  bind_scan(module);
  bind_signatures(module);
}
