#include "kinema/recognition/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kinema/core/require.hpp"
#include "kinema/paths/signature.hpp"
#include "recognition/classification/ridge.hpp"
#include "recognition/parallel_blocks.hpp"

namespace kinema {
namespace {

Index choose_signature_depth(Index path_dimension) {
  Index depth = 1;
  while (depth < 6 && std::pow(path_dimension, depth + 1) <= 4000) {
    ++depth;
  }
  return depth;
}

}  // namespace

Encoder::Encoder(SeriesPreparation preparation, Features features)
    : preparation_(std::move(preparation)), features_(std::move(features)) {
  preparation_.validate();
  if (const auto* windows = std::get_if<WindowFeatures>(&features_)) {
    windows->validate(preparation_.dimension());
  } else if (const auto* developments = std::get_if<DevelopmentFeatures>(&features_)) {
    developments->validate();
    require(developments->shape.dimension == preparation_.path_dimension(),
            "the paths have dimension {}, but the generators have dimension {}",
            preparation_.path_dimension(), developments->shape.dimension);
  } else {
    constexpr Index max_terms = 1'000'000;
    require(feature_count() <= max_terms,
            "the signature at this {} has {} terms on these series, and the limit is {}",
            OptionReference{"depth"}, feature_count(), max_terms);
  }
}

Encoder Encoder::fit(std::span<const Trajectory> series, const EncoderOptions& options) {
  constexpr OptionReference use_signature{"signature", "true"};
  require(options.signature || !options.depth, "{} requires {}", OptionReference{"depth"},
          use_signature);
  require(!options.signature || !options.channels,
          "{} applies only to developments, so it conflicts with {}", OptionReference{"channels"},
          use_signature);
  // The cost of the streamed ridge regression is quadratic in the feature count.
  const bool is_streamed = std::ssize(series) > recognition::max_dual_series;
  const Index channels = options.channels.value_or(is_streamed ? 192 : 384);
  require(channels >= 1, "{} must be >= 1, got {}", OptionReference{"channels"}, channels);
  const SeriesPreparation preparation = SeriesPreparation::fit(series);
  if (options.signature) {
    const Index default_depth = choose_signature_depth(preparation.path_dimension());
    return {preparation, SignatureFeatures{options.depth.value_or(default_depth)}};
  }
  Random random(options.seed);
  WindowFeatures windows = WindowFeatures::random(preparation, series, channels, random);
  if (is_streamed) {
    windows.poolings = {WindowFeatures::Pooling::excess, WindowFeatures::Pooling::crossing_rate};
  }
  return {preparation, std::move(windows)};
}

Index Encoder::feature_count() const {
  if (const auto* windows = std::get_if<WindowFeatures>(&features_)) {
    return windows->feature_count();
  }
  if (const auto* developments = std::get_if<DevelopmentFeatures>(&features_)) {
    return developments->feature_count();
  }
  return signature_size(preparation_.path_dimension(),
                        std::get<SignatureFeatures>(features_).depth);
}

Matrix Encoder::encode(std::span<const Trajectory> series, Index first_index) const {
  Matrix features(series.size(), feature_count());
  const double seconds = 5e-9 * static_cast<double>(features.size());
  recognition::parallel_for_blocks(features.rows(), 16, seconds, [&](Index first, Index rows) {
    features.middleRows(first, rows) =
        encode_block(series.subspan(first, rows), first_index + first);
  });
  return features;
}

Matrix Encoder::encode_block(std::span<const Trajectory> series, Index first_index) const {
  if (const auto* windows = std::get_if<WindowFeatures>(&features_)) {
    return windows->compute_features(preparation_, series, first_index);
  }
  std::vector<std::vector<float>> paths(series.size());
  for (Index index = 0; index < std::ssize(series); ++index) {
    paths[index] = preparation_.make_path(series[index], first_index + index);
  }
  const PathBatch<float> batch({paths.begin(), paths.end()}, preparation_.path_dimension());
  try {
    if (const auto* developments = std::get_if<DevelopmentFeatures>(&features_)) {
      return developments->compute_features(batch);
    }
    const std::vector<float> terms = signature(batch, std::get<SignatureFeatures>(features_).depth);
    Matrix features(batch.count(), feature_count());
    std::ranges::copy(terms, features.data());
    return features;
  } catch (const Overflow& overflow) {
    fail<Overflow>("in the block that starts at series {}: {}", first_index, overflow);
  }
}

}  // namespace kinema
