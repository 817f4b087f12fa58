#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "kinema/core/require.hpp"
#include "kinema/recognition/segmentation.hpp"
#include "recognition/segmentation/interval_decoder.hpp"
#include "recognition/segmentation/sliding_window.hpp"

namespace kinema::internal {

/// Segments a part of a recording that has no long gap. Methods append final classes to `output`.
class RunSegmenter {
 public:
  RunSegmenter(const Classifier& model, const WindowGeometry& geometry, double threshold,
               double origin)
      : model_(model),
        geometry_(geometry),
        threshold_(threshold),
        origin_(origin),
        decoder_(std::ssize(model.classes()), threshold) {}

  /// The position of the last sample that has a value.
  [[nodiscard]] double get_last_position() const { return positions_.back(); }
  [[nodiscard]] Index get_current_class() const { return current_class_; }

  void add_missing_sample(double position) {
    pending_cells_.push_back(find_cell(position));
    ++trailing_missing_count_;
  }

  void add_sample(double position, std::span<const double> values, std::vector<Index>& output) {
    const Index cell = find_cell(position);
    cut_windows(cell, output);
    positions_.push_back(position);
    values_.append_range(values);
    pending_cells_.push_back(cell);
    trailing_missing_count_ = 0;
  }

  /// Classifies the windows that have been cut.
  void decode_windows(std::vector<Index>& output) {
    if (windows_.empty()) {
      return;
    }
    const Matrix costs = compute_window_costs(model_, std::exchange(windows_, {}), threshold_);
    for (const auto& row : costs.rowwise()) {
      decoder_.add_window(row.transpose());
      emit_samples(decoder_.count_final_cells(), output);
    }
    current_class_ = decoder_.decode_cell(decoder_.count_cells() - 1);
  }

  void finish(std::vector<Index>& output) {
    pending_cells_.resize(pending_cells_.size() - trailing_missing_count_);
    cut_windows(find_cell(get_last_position()) + 1, output);
    decode_windows(output);
    emit_samples(decoder_.count_cells(), output);
    output.insert(output.end(), trailing_missing_count_, no_class);
  }

 private:
  [[nodiscard]] Index find_cell(double position) const {
    // The offset keeps rounding from moving a sample that lies on a cell boundary.
    return static_cast<Index>((position - origin_) / geometry_.length * cells_per_window + 1e-4);
  }

  /// Cuts each window whose core ends at or before the start of `end_cell`.
  void cut_windows(Index end_cell, std::vector<Index>& output) {
    const Index dimension = model_.encoder().preparation().dimension();
    while (next_window_ + core_cell_count <= end_cell) {
      const auto core_start = std::ranges::partition_point(
          positions_, [&](double position) { return find_cell(position) < next_window_; });
      const Index expired_count =
          std::min(core_start - positions_.begin(), std::ssize(positions_) - 1);
      positions_.erase(positions_.begin(), positions_.begin() + expired_count);
      values_.erase(values_.begin(), values_.begin() + expired_count * dimension);
      const Eigen::Map<const Matrix> core(values_.data(), std::ssize(positions_), dimension);
      windows_.push_back(positions_.back() > positions_.front()
                             ? geometry_.make_window(positions_, core)
                             : Trajectory{});
      ++next_window_;
      constexpr Index max_batch_windows = 256;
      constexpr Index max_batch_values = 4'000'000;
      if (std::ssize(windows_) >= std::min(max_batch_windows, max_batch_values / core.size())) {
        decode_windows(output);
      }
    }
  }

  void emit_samples(Index end_cell, std::vector<Index>& output) {
    while (!pending_cells_.empty() && pending_cells_.front() < end_cell) {
      const Index cell = pending_cells_.front();
      const Index class_index = decoder_.decode_cell(cell);
      for (; !pending_cells_.empty() && pending_cells_.front() == cell;
           pending_cells_.pop_front()) {
        output.push_back(class_index);
      }
    }
  }

  const Classifier& model_;
  WindowGeometry geometry_;
  double threshold_;
  double origin_;
  IntervalDecoder decoder_;
  Index current_class_ = no_class;

  std::vector<double> positions_;  ///< Of the samples with values that later windows may need.
  std::vector<double> values_;     ///< Those samples, row-major.
  Index next_window_ = 0;
  std::vector<Trajectory> windows_;  ///< Cut, but not yet classified.
  std::deque<Index> pending_cells_;  ///< The cell of each sample whose class is not final.
  Index trailing_missing_count_ = 0;
};

class SegmenterState {
 public:
  SegmenterState(Classifier model, const SegmentationOptions& options)
      : model_(std::move(model)), options_(options) {
    validate_segmentation_options(model_, options_);
  }

  std::vector<Index> push(const MatrixView& samples, const VectorView& times) {
    validate_samples(samples, times);
    if (samples.rows() == 0) {
      return {};
    }
    if (sample_count_ == 0) {
      is_timed_ = times.size() > 0;
    }
    const WindowGeometry geometry(model_, options_, is_timed_);
    std::vector<Index> output;
    try {
      for (Index row = 0; row < samples.rows(); ++row, ++sample_count_) {
        const double position = geometry.is_timed ? times[row] : static_cast<double>(sample_count_);
        add_sample(geometry, position, std::span(samples.row(row).data(), samples.cols()), output);
      }
      if (run_) {
        run_->decode_windows(output);
      }
    } catch (...) {
      take_run();
      throw;
    }
    last_time_ = is_timed_ ? times[times.size() - 1] : 0;
    return output;
  }

  std::vector<Index> finish() {
    std::vector<Index> output;
    if (const auto run = take_run()) {
      run->finish(output);
    }
    return output;
  }

  [[nodiscard]] Index get_current_class() const {
    return run_ ? run_->get_current_class() : no_class;
  }

 private:
  /// Ends the recording.
  std::unique_ptr<RunSegmenter> take_run() {
    sample_count_ = 0;
    return std::move(run_);
  }

  void validate_samples(const MatrixView& samples, const VectorView& times) const {
    const Index dimension = model_.encoder().preparation().dimension();
    require(samples.cols() == dimension,
            "the recording has {} dimensions, but the training series have {}", samples.cols(),
            dimension);
    require(times.size() == 0 || times.size() == samples.rows(),
            "there are {} samples but {} times", samples.rows(), times.size());
    require(sample_count_ == 0 || samples.rows() == 0 || is_timed_ == (times.size() > 0),
            "sample {} {}, unlike the samples before it", sample_count_,
            is_timed_ ? "has no time" : "has a time");
    for (Index row = 0; row < samples.rows(); ++row) {
      require(!samples.row(row).array().isInf().any(), "sample {} has an infinite value",
              sample_count_ + row);
    }
    double previous = sample_count_ > 0 ? last_time_ : std::numeric_limits<double>::lowest();
    for (Index row = 0; row < times.size(); previous = times[row++]) {
      require(std::isfinite(times[row]), "the time of sample {} must be finite, got {}",
              sample_count_ + row, times[row]);
      require(times[row] >= previous, "time runs backwards at sample {}, from {} to {}",
              sample_count_ + row, previous, times[row]);
    }
  }

  void add_sample(const WindowGeometry& geometry, double position, std::span<const double> values,
                  std::vector<Index>& output) {
    if (run_ && position - run_->get_last_position() > geometry.max_gap) {
      std::exchange(run_, nullptr)->finish(output);
    }
    if (!std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
      if (!run_) {
        run_ = std::make_unique<RunSegmenter>(model_, geometry, options_.threshold, position);
      }
      run_->add_sample(position, values, output);
    } else if (run_) {
      run_->add_missing_sample(position);
    } else {
      output.push_back(no_class);
    }
  }

  Classifier model_;
  SegmentationOptions options_;
  Index sample_count_ = 0;
  bool is_timed_ = false;
  double last_time_ = 0;
  std::unique_ptr<RunSegmenter> run_;
};

}  // namespace kinema::internal

namespace kinema {

Segmenter::Segmenter(Classifier model, const SegmentationOptions& options)
    : state_(std::make_unique<internal::SegmenterState>(std::move(model), options)) {}
Segmenter::Segmenter(Segmenter&& other) noexcept = default;
Segmenter& Segmenter::operator=(Segmenter&& other) noexcept = default;
Segmenter::~Segmenter() = default;

std::vector<Index> Segmenter::push(const MatrixView& samples, const VectorView& times) {
  return state_->push(samples, times);
}

std::vector<Index> Segmenter::finish() {
  return state_->finish();
}

Index Segmenter::get_current_class() const {
  return state_->get_current_class();
}

}  // namespace kinema
