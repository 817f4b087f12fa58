#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kinema/core/matrix.hpp"
#include "kinema/geometry/rigid_transform.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "kinema/primitives/phase.hpp"
#include "kinema/primitives/rest.hpp"

namespace kinema {

/// Programs use designated initialisers, so new fields go last.
struct FitOptions {
  /// Basis functions per dimension. By default the count is selected from the demonstrations.
  std::optional<Index> n_basis{};
  /// The second half of each demonstration's columns holds the velocities of the first half.
  bool with_velocities = false;
  /// Declares quaternions and wrapping angles, or excludes columns from their detection.
  RotationOptions rotations{};
  /// Disables the prior. Good predictions then need more demonstrations than weights.
  bool maximum_likelihood = false;
  int max_iterations = 200;
  /// EM stops when the log-likelihood per observed value changes by less than this.
  double tolerance = 1e-3;
  /// True removes the idle rows at both ends of each demonstration, as `kinema::trim` does, and
  /// false keeps their timing. By default, idle times that would distort the mean are equalised.
  std::optional<bool> trim{};
  /// Then aligns the demonstrations in time, as `kinema::align` does.
  bool align = false;
  /// (demonstration, value): the context variables of each one, for `ProMP::with_context`.
  Matrix context{};
  /// The shape of the phase. The basis resolves finer detail where the phase rate is high.
  Phase phase{};
  /// Learns one cycle of a periodic motion, from recordings that `find_cycles` cuts.
  bool cyclic = false;
  /// For `find_cycles`, in seconds.
  std::optional<double> rough_period{};
  /// With `cyclic`: each demonstration is one cycle, and all start at the same phase.
  bool already_cut = false;
  /// Treats sensor spikes and sentinel values, such as -9999, as missing.
  bool remove_glitches = true;
  /// Declares discrete columns and analogue grippers, or disables the alignment on their events.
  EventOptions events{};
  /// What messages call each demonstration, such as its file name. The default is its index.
  std::vector<std::string> source_names{};
  /// The poses of the objects in each demonstration, for `ProMP::with_frames`.
  std::vector<ObjectFrames> frames{};
  /// The x, y and, unless the motion is planar, z that `frames` transform, by name or index. The
  /// default is the columns named so or, without names, the first ones.
  std::vector<std::string> position_columns{};
  /// Likewise a quaternion's w, x, y and z, a rotation vector, an angle about z, or `none`.
  std::vector<std::string> orientation_columns{};
  /// Lets `ProMP::fit` average demonstrations that take different routes between the same ends.
  bool average_routes = false;
  /// For `ProMPMixture::fit`. By default it is the number of distinct routes.
  std::optional<Index> n_components{};
  /// The ends at which a ProMP is at rest. By default each is inferred from the demonstrations.
  std::optional<RestEnds> rest{};

  [[nodiscard]] PreprocessingOptions get_preprocessing_options() const;
};

}  // namespace kinema
