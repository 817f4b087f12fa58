#include "modules.hpp"

#ifdef KINEMA_CUDA
#include <cstdint>

#include "kinema/paths/device_development.hpp"
#include "kinema/paths/device_scan.hpp"
#endif

namespace kinema::python {

// Arrays and streams cross as addresses, with 0 for none. PyTorch owns them all.
void bind_device_development([[maybe_unused]] nb::module_& module) {
#ifdef KINEMA_CUDA
  using Address = std::uintptr_t;
  static constexpr auto pointer = [](Address address) { return reinterpret_cast<void*>(address); };
  module.def("get_max_device_matrix_size", get_max_device_matrix_size);
  nb::class_<DeviceScan>(module, "DeviceScan")
      .def("__init__",
           [](DeviceScan* self, Index batch, Index length, Index channels, Index block_size,
              bool single_precision, Address elements, Address inputs, Address initial_state,
              Address lengths, int device, Address stream) {
             new (self) DeviceScan{{batch, length, channels, block_size},
                                   single_precision,
                                   pointer(elements),
                                   pointer(inputs),
                                   pointer(initial_state),
                                   static_cast<const std::int64_t*>(pointer(lengths)),
                                   device,
                                   pointer(stream)};
           })
      .def("workspace_bytes", &DeviceScan::get_workspace_bytes)
      .def("forward", [](const DeviceScan& self, Address states,
                         Address workspace) { self.forward(pointer(states), pointer(workspace)); })
      .def("backward",
           [](const DeviceScan& self, Address states, Address cotangents, Address element_gradient,
              Address input_gradient, Address state_gradient, Address workspace) {
             self.backward(pointer(states), pointer(cotangents), pointer(element_gradient),
                           pointer(input_gradient), pointer(state_gradient), pointer(workspace));
           });
  nb::class_<DeviceDevelopment>(module, "DeviceDevelopment")
      .def("__init__",
           [](DeviceDevelopment* self, std::string_view group, Index channels, Index dimension,
              Index matrix_size, bool complex, bool single_precision, Index batch, Index length,
              bool sequence, Address paths, Address generators, Address lengths, int device,
              Address stream, bool increments, bool deterministic) {
             new (self) DeviceDevelopment{parse_group(group),
                                          {channels, dimension, matrix_size},
                                          complex,
                                          single_precision,
                                          batch,
                                          length,
                                          sequence ? Output::sequence : Output::last,
                                          pointer(paths),
                                          pointer(generators),
                                          static_cast<const std::int64_t*>(pointer(lengths)),
                                          device,
                                          pointer(stream),
                                          increments,
                                          deterministic};
           })
      .def("workspace_bytes", &DeviceDevelopment::workspace_bytes)
      .def("forward",
           [](const DeviceDevelopment& self, Address developments, Address workspace) {
             self.forward(pointer(developments), pointer(workspace));
           })
      .def("backward", [](const DeviceDevelopment& self, Address developments, Address cotangents,
                          Address path_gradient, Address generator_gradient, Address workspace) {
        self.backward(pointer(developments), pointer(cotangents), pointer(path_gradient),
                      pointer(generator_gradient), pointer(workspace));
      });
#endif
}

}  // namespace kinema::python
