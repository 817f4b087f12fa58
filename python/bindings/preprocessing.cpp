#include "conversions.hpp"
#include "kinema/primitives/cycles.hpp"
#include "kinema/primitives/preparation.hpp"

namespace kinema::python {

void bind_preprocessing(nb::module_& module) {
  module.def("trim", [](MotionArgument motion) {
    const Trajectory recording = to_trajectory(motion, "the recording");
    return from_trajectory(without_gil([&] { return trim(recording); }));
  });
  module.def("align", [](MotionsArgument motions, bool remove_glitches) {
    const std::vector<Trajectory> demonstrations = to_trajectories(motions, "demonstration");
    return to_list(without_gil([&] { return align(demonstrations, remove_glitches); }),
                   from_trajectory);
  });
  module.def("find_cycles", [](MotionsArgument motions, std::optional<double> rough_period,
                               bool remove_glitches) {
    const std::vector<Trajectory> recordings = to_trajectories(motions, "recording");
    Cycles found =
        without_gil([&] { return find_cycles(recordings, rough_period, remove_glitches); });
    return pack_tuple(found.period, to_list(std::move(found.cycles), from_trajectory),
                      to_list(found.recordings));
  });
}

}  // namespace kinema::python
