#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "paths/converted_samples.hpp"
#include "paths/window_layout.hpp"

// The forward and backward passes over the windows of any transform that maps the concatenation of
// paths to a product. Results are in `Real`, and the arithmetic is in `Work`.
namespace kinema {

/// Consecutive windows of one path.
struct WindowRange {
  Index path;
  Index first_window;
  Index window_count;
};

/// The work of one task: a few ranges, whose factors stay in the cache.
template <typename Work>
class WindowBlock {
 public:
  struct Part : WindowRange {
    Index path_length;
    Index first_factor;
    Index factor_count;
    Index first_sample;
    Index first_row;  ///< Of its factors, among the block's.
  };

  template <typename Real>
  WindowBlock(const PathBatch<Real>& paths, const WindowLayout& layout,
              std::span<const WindowRange> ranges);

  [[nodiscard]] const std::vector<Part>& get_parts() const { return parts_; }
  /// The row at which a level of factors begins. Each level has half the rows of the previous one.
  [[nodiscard]] Index get_level_start(Index level) const {
    return 2 * row_count_ - ((2 * row_count_) >> level);
  }
  /// The samples of each part. Its factors after these are identities.
  [[nodiscard]] const std::vector<std::span<const Work>>& get_samples() const { return samples_; }
  /// A path for each row of level 0.
  [[nodiscard]] PathBatch<Work> list_segments() const;

  /// Calls `visit(row, part index, segment)`, with the segment counted from the part's first
  /// sample.
  void for_each_segment(auto visit) const {
    for (Index index = 0; index < std::ssize(parts_); ++index) {
      const Part& part = parts_[index];
      for (Index factor = 0; factor < part.factor_count; ++factor) {
        const auto [first, last] =
            layout_.get_segment(part.first_factor + factor, part.path_length);
        visit(part.first_row + factor, index,
              Windows::Window{first - part.first_sample, last - part.first_sample});
      }
    }
  }

 private:
  const WindowLayout& layout_;
  Index dimension_;
  Index row_count_ = 0;  ///< Of level 0.
  std::vector<Part> parts_;
  ConvertedSamples<Work> converted_;
  std::vector<std::span<const Work>> samples_;
};

/// The gradients that one block contributes.
template <typename Work>
struct BlockGradients {
  std::vector<std::vector<Work>> samples;  ///< For each part, shaped as its samples.
  std::vector<Work> parameters;

  /// Adds `gradients` (row, padded_length, d), which belong to `block.list_segments()`.
  void add_segments(const WindowBlock<Work>& block, std::span<const Work> gradients,
                    Index padded_length, Index dimension);
};

/// Rows of factors and of outputs are (channels, size), counted in real numbers.
struct WindowSizes {
  Index channels;
  Index factor_size;
  Index output_size;
  double product_seconds;  ///< The estimated cost of one product, for all the channels.
};

template <typename Real, typename Work = Real>
class WindowPasses {
 public:
  WindowPasses(const PathBatch<Real>& paths, const WindowLayout& layout, WindowSizes sizes)
      : paths_(paths), layout_(layout), sizes_(sizes) {}
  virtual ~WindowPasses() = default;

  /// Writes (batch, window, output row).
  void forward(std::span<Real> outputs) const;
  /// Writes `path_gradients` (batch, time, d) and `parameter_gradient`, unless they are empty.
  void backward(std::span<const Real> cotangents, std::span<Real> path_gradients,
                std::span<Real> parameter_gradient = {}) const;

 protected:
  [[nodiscard]] const WindowLayout& get_layout() const { return layout_; }

 private:
  template <typename Output>
  using Lanes = std::span<const kernels::WindowLane<Output, Work>>;
  using Block = WindowBlock<Work>;
  using Ranges = std::vector<WindowRange>;

  virtual void write_factors(const Block& block, std::span<Work> factors) const = 0;
  virtual void multiply_windows(const kernels::WindowRun& run, Lanes<Real> lanes) const = 0;
  /// As `multiply_windows`, with outputs that are factors again.
  virtual void multiply_factors(const kernels::WindowRun& run, Lanes<Work> lanes) const = 0;
  /// Adds to the samples' gradients and sets the parameters', where those are not empty.
  virtual void backpropagate_factors(const Block& block, std::span<const Work> factors,
                                     std::span<const Work> factor_gradients,
                                     BlockGradients<Work>& gradients) const = 0;
  /// What an error message calls an output.
  [[nodiscard]] virtual std::string describe_output() const = 0;

  [[nodiscard]] std::vector<Ranges> partition() const;
  void for_each_block(Index block_count, const std::function<void(Index)>& visit) const;
  [[nodiscard]] Index get_level_offset(const Block& block, Index level) const {
    return block.get_level_start(level) * sizes_.channels * sizes_.factor_size;
  }
  void write_levels(const Block& block, Work* factors) const;
  void multiply_level(const Block& block, Index level, Work* factors, Work* gradients) const;
  void multiply_block(const Block& block, const kernels::WindowLane<Real, Work>& arrays) const;
  void backpropagate_block(const Block& block, std::span<const Real> cotangents,
                           BlockGradients<Work>& result) const;
  /// Whether a window of the path has both a non-finite step and a nonzero cotangent.
  [[nodiscard]] bool uses_non_finite_sample(Index path, std::span<const Real> cotangents) const;
  /// The paths, with finite values for non-finite samples that the loss does not use, since the
  /// kernels would compute 0·NaN. `storage` receives the copied paths.
  [[nodiscard]] PathBatch<Real> fill_unused_samples(std::span<const Real> cotangents,
                                                    std::vector<std::vector<Real>>& storage) const;
  void check_outputs(const WindowRange& range, std::span<Real> outputs) const;
  [[nodiscard]] auto select_rows(const WindowRange& range, auto outputs) const {
    const Index row_size = sizes_.channels * sizes_.output_size;
    return outputs.subspan(
        (range.path * layout_.get_window_count() + range.first_window) * row_size,
        range.window_count * row_size);
  }

  const PathBatch<Real>& paths_;
  WindowLayout layout_;
  WindowSizes sizes_;
};

}  // namespace kinema
