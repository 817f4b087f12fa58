#include "kinema/recognition/segmentation.hpp"

#include <array>

#include "conversions.hpp"

namespace kinema::python {
namespace {

AnyArray from_class_indices(std::vector<Index> indices) {
  const std::array shape{std::ssize(indices)};
  indices.reserve(1);  // NumPy needs a non-null pointer even for an empty array.
  return to_numpy(std::move(indices), shape);
}

auto segment_from_arguments(const Classifier& model, MotionArgument motion,
                            const SegmentationOptions& options) {
  const Trajectory recording = to_trajectory(motion, "the recording");
  Segmentation result = without_gil([&] { return segment(model, recording, options); });
  const auto from_interval = [](const LabelledInterval& interval) {
    return pack_tuple(interval.start, interval.end, interval.class_index, interval.first_sample,
                      interval.sample_count);
  };
  return pack_tuple(to_list(result.intervals, from_interval),
                    from_class_indices(std::move(result.class_indices)));
}

}  // namespace

void bind_segmentation(nb::module_& module) {
  nb::class_<SegmentationOptions>(module, "SegmentationOptions")
      .def(nb::init<>())
      .def_rw("window", &SegmentationOptions::window)
      .def_rw("threshold", &SegmentationOptions::threshold);
  module.def("segment", segment_from_arguments);
  module.def("choose_none_label",
             [](const Classifier& model) { return choose_none_label(model.classes()); });
  module.def("compute_dimension_importance", [](const Classifier& model, MotionsArgument motions) {
    const std::vector<Trajectory> series = to_trajectories(motions, "series");
    return to_numpy(without_gil([&] { return model.compute_dimension_importance(series); }));
  });

  // These keep the GIL, which serialises threads that share a segmenter.
  nb::class_<Segmenter>(module, "Segmenter")
      .def(nb::init<Classifier, const SegmentationOptions&>())
      .def("push",
           [](Segmenter& segmenter, ArrayLike samples, ArrayLike times) {
             const Array<double> array(samples, "samples");
             array.require_shape(array.rank() == 2, "(time, dimension) or (dimension,)");
             return from_class_indices(segmenter.push(as_matrix(array), to_vector(times, "times")));
           })
      .def("finish", [](Segmenter& segmenter) { return from_class_indices(segmenter.finish()); })
      .def("get_current_class", &Segmenter::get_current_class);
}

}  // namespace kinema::python
