#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kinema/recognition/classifier.hpp"

namespace kinema {

namespace internal {
class SegmenterState;
}  // namespace internal

/// The class index of samples that match no class.
constexpr Index no_class = -1;

struct SegmentationOptions {
  /// The length of the sliding window: in seconds, or in samples for a recording without times.
  /// Default: the median length of the training series. A model without a profile requires it,
  /// and so does a timed recording if the training series were untimed.
  std::optional<double> window{};
  /// The cost of `no_class`, in (0, 1000]. A window's cost for a class is its novelty minus the
  /// logarithm of its relative probability, so a higher threshold leaves fewer samples unlabelled.
  double threshold = 1;
};

/// A maximal run of samples with one class.
struct LabelledInterval {
  double start;       ///< The time of the first sample, or its index in a recording without times.
  double end;         ///< The next interval's `start`. The last ends with the recording.
  Index class_index;  ///< An index into `Classifier::classes`, or `no_class`.
  Index first_sample;
  Index sample_count;  ///< 0 for a gap in the time stamps.
};

struct Segmentation {
  std::vector<LabelledInterval> intervals;  ///< In time order. They cover the recording.
  std::vector<Index> class_indices;         ///< One for each sample.
  std::vector<std::string> classes;         ///< The model's.
  std::string none_label;                   ///< See `choose_none_label`.
  bool is_timed;                            ///< False if `start` and `end` are sample indices.
  Index window_length;                      ///< In samples, at the recording's median rate.

  /// The class's label, or `none_label` for `no_class`.
  [[nodiscard]] const std::string& get_label(Index class_index) const {
    return class_index == no_class ? none_label : classes.at(class_index);
  }
};

/// `none`, in as many parentheses as it takes to differ from each of `classes`.
std::string choose_none_label(std::span<const std::string> classes);

/// Labels a continuous recording with a classifier that was trained on clips. Time and memory are
/// linear in its length. Throws `InvalidInput` if it is shorter than the window.
Segmentation segment(const Classifier& model, const Trajectory& recording,
                     const SegmentationOptions& options = {});

/// Online segmentation in bounded memory. The concatenated results of `push` and `finish` equal
/// `Segmentation::class_indices`, however the samples are divided among the calls.
class Segmenter {
 public:
  explicit Segmenter(Classifier model, const SegmentationOptions& options = {});
  Segmenter(Segmenter&& other) noexcept;
  Segmenter& operator=(Segmenter&& other) noexcept;
  ~Segmenter();

  /// Appends `samples` (time, dimension), whose columns are in the model's order. `times` has one
  /// entry for each, or is empty in every call. Returns the class indices of the next samples that
  /// are final, which lag by about two windows. Invalid input throws and changes nothing; any other
  /// exception discards the recording.
  std::vector<Index> push(const MatrixView& samples, const VectorView& times = Vector());
  /// Returns the class indices of the remaining samples. The next `push` starts a new recording.
  std::vector<Index> finish();

  /// The provisional class index of the latest window, which later samples may revise.
  [[nodiscard]] Index get_current_class() const;

 private:
  std::unique_ptr<internal::SegmenterState> state_;
};

}  // namespace kinema
