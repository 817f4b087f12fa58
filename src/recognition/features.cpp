#include "kinema/recognition/features.hpp"

#include <algorithm>
#include <array>

#include "core/spans.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/require.hpp"
#include "kinema/paths/development.hpp"
#include "kinema/paths/log_signature.hpp"
#include "paths/scalars.hpp"

namespace kinema {
namespace {

Matrix make_augmented_path(const Trajectory& series, Index index,
                           const Augmentation& augmentation) {
  series.validate(format_text("series {}", index));
  Matrix values = series.values;
  for (Index column = 0; column < values.cols(); ++column) {
    require(!values.col(column).array().isNaN().all(),
            "dimension {} of series {} has only missing values", column, index);
    bridge_gaps(series.times, values, column);
  }
  return augment(Trajectory{series.times, std::move(values)}, augmentation);
}

template <typename Scalar>
Matrix compute_random_developments(const PathBatch<double>& paths, const FeatureOptions& options) {
  Random random(options.seed);
  const auto generators = Generators<Scalar>::random(
      options.group, {options.channels, paths.dimension(), options.matrix_size}, random,
      options.scale);
  const std::vector<Scalar> developments = develop(paths, generators);
  const Index real_count = std::ssize(developments) * reals_in<Scalar>;
  return Eigen::Map<const Matrix>(as_reals(developments.data()), paths.count(),
                                  real_count / paths.count());
}

std::vector<std::string> make_entry_names(const FeatureOptions& options) {
  const Index m = options.matrix_size;
  std::vector<std::string> names;
  for (Index entry = 0; entry < options.channels * m * m; ++entry) {
    const std::string name = format_text("D({} {} {})", entry / (m * m), entry / m % m, entry % m);
    if (is_complex(options.group)) {
      names.insert(names.end(), {"Re " + name, "Im " + name});
    } else {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace

Transform parse_transform(std::string_view name) {
  constexpr std::array<std::string_view, 3> names{"signature", "log-signature", "development"};
  const auto* found = std::ranges::find(names, name);
  require(found != names.end(), "{} must be signature, log-signature or development, got '{}'",
          OptionReference{"transform"}, name);
  return static_cast<Transform>(found - names.begin());
}

Matrix compute_features(std::span<const Trajectory> series, const FeatureOptions& options) {
  require(!series.empty(), "there are no series to transform");
  std::vector<Matrix> augmented(series.size());
  std::vector<std::span<const double>> views;
  for (Index index = 0; index < std::ssize(series); ++index) {
    require(series[index].dimension() == series[0].dimension(),
            "series {} has {} dimensions, but series 0 has {}", index, series[index].dimension(),
            series[0].dimension());
    augmented[index] = make_augmented_path(series[index], index, options.augmentation);
    views.emplace_back(as_span(augmented[index]));
  }
  const PathBatch<double> paths(std::move(views), augmented[0].cols());
  if (options.transform == Transform::development) {
    return is_complex(options.group)
               ? compute_random_developments<std::complex<double>>(paths, options)
               : compute_random_developments<double>(paths, options);
  }
  const Index term_count = signature_size(paths.dimension(), options.depth, paths.count());
  if (options.transform == Transform::signature) {
    Matrix result(paths.count(), term_count);
    signature(paths, options.depth, as_span(result));
    return result;
  }
  const LyndonBasis basis(paths.dimension(), options.depth);
  Matrix result(paths.count(), basis.size());
  log_signature(paths, basis, as_span(result));
  return result;
}

double count_features(Index dimension, const FeatureOptions& options) {
  const Index letters = options.augmentation.dimension(dimension);
  if (options.transform == Transform::development) {
    const auto m = static_cast<double>(options.matrix_size);
    return static_cast<double>(options.channels) * m * m * (is_complex(options.group) ? 2 : 1);
  }
  return static_cast<double>(options.transform == Transform::signature
                                 ? signature_size(letters, options.depth)
                                 : log_signature_size(letters, options.depth));
}

std::vector<std::string> make_feature_names(std::vector<std::string> dimensions,
                                            const FeatureOptions& options) {
  if (options.transform == Transform::development) {
    return make_entry_names(options);
  }
  std::vector<std::string> letters = std::move(dimensions);
  if (options.augmentation.lead_lag) {
    for (std::size_t index = 0, count = letters.size(); index < count; ++index) {
      letters.push_back(letters[index] + ":lag");
      letters[index] += ":lead";
    }
  }
  if (options.augmentation.time) {
    letters.insert(letters.begin(), "time");
  }
  const bool is_logarithm = options.transform == Transform::log_signature;
  std::vector<std::string> names;
  for (const auto& word :
       (is_logarithm ? lyndon_words : signature_words)(std::ssize(letters), options.depth)) {
    std::string& name = names.emplace_back(is_logarithm ? "L(" : "S(");
    for (const Index letter : word) {
      name += letters[letter] + ' ';
    }
    name.back() = ')';
  }
  return names;
}

}  // namespace kinema
