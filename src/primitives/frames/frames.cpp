#include "primitives/frames/frames.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "geometry/chart_fit.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/require.hpp"
#include "primitives/frames/frame_validation.hpp"
#include "primitives/frames/pose_columns.hpp"
#include "primitives/promp/fit.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema {
namespace internal {
namespace {

// A large displacement of a frame makes a fast transition, whose approximation error would
// otherwise reach into the approach.
constexpr Index min_framed_basis_size = 56;

// The deviations from the model's mean are interpolated, so a gap in one demonstration keeps the
// shape of the others.
Matrix resample_demonstrations(const ProMP::Parameters& model,
                               std::span<const Trajectory> demonstrations) {
  Index total_length = 0;
  for (const Trajectory& demonstration : demonstrations) {
    total_length += demonstration.length();
  }
  const Index size = std::max(model.basis.size(), min_framed_basis_size);
  const Index point_count = std::clamp<Index>(total_length / std::ssize(demonstrations), 2 * size,
                                              std::max<Index>(256, 4 * size));
  const auto evaluate_at = [&](const Vector& phases) {
    return evaluate_weights(model.basis.evaluate(phases), model.weight_mean);
  };
  const Phase shape = model.phase.with_cyclic(false).with_duration(1);
  const Matrix mean = evaluate_at(Vector::LinSpaced(point_count, 0, 1));
  Matrix rows(demonstrations.size(), mean.size());
  for (const auto& [index, demonstration] : std::views::enumerate(demonstrations)) {
    const Vector phases = shape.states_at(normalize_times(demonstration)).col(0);
    Matrix::Map(&rows(index, 0), point_count, mean.cols()) =
        mean + resample_uniformly(phases,
                                  demonstration.values.leftCols(mean.cols()) - evaluate_at(phases),
                                  point_count);
  }
  return rows;
}

// In the model's columns, with a linear phase.
std::vector<Trajectory> restore_demonstrations(const ProMP& model, const FrameData& data) {
  const Index coordinate_count = model.parameters().weight_mean.rows();
  std::vector<Trajectory> demonstrations;
  for (const auto& row : data.demonstrations.rowwise()) {
    const Matrix values = Matrix::Map(row.data(), row.size() / coordinate_count, coordinate_count);
    demonstrations.push_back(
        Trajectory::evenly_spaced(convert_to_columns(model.chart(), values), model.duration()));
  }
  return demonstrations;
}

std::vector<FramedMotion> attach_frames(std::span<const Trajectory> demonstrations,
                                        const FrameData& data, const PoseCodec& codec) {
  std::vector<FramedMotion> motions;
  for (const auto& [index, demonstration] : std::views::enumerate(demonstrations)) {
    FramedMotion& motion = motions.emplace_back(codec.read_poses(demonstration.values));
    for (Index frame = 0; frame < data.frame_count(); ++frame) {
      const double* values = &data.poses(index, frame * FrameData::pose_size);
      motion.frames.push_back({Eigen::Vector3d(values),
                               Rotation(values[3], values[4], values[5], values[6]).normalized()});
    }
  }
  return motions;
}

// `FrameData::poses`, with a row for each recording.
Matrix pack_frames(std::span<const ObjectFrames> frames, const PoseColumns& columns) {
  Matrix poses(frames.size(), frames[0].size() * FrameData::pose_size);
  for (const auto& [index, object_frames] : std::views::enumerate(frames)) {
    require(object_frames.size() == frames[0].size(),
            "demonstration {} has {} frames, but the first has {}", index, object_frames.size(),
            frames[0].size());
    double* values = &poses(index, 0);
    for (const auto& [position, rotation] :
         convert_to_poses(object_frames, columns, format_text(" of demonstration {}", index))) {
      values = std::copy_n(position.data(), 3, values);
      *values++ = rotation.w();
      values = std::copy_n(rotation.coeffs().data(), 3, values);
    }
  }
  return poses;
}

}  // namespace

std::shared_ptr<const FrameData> make_frame_data(const ProMP& model, const TrainingData& data) {
  const FitOptions& options = data.options;
  if (options.frames.empty()) {
    require(options.position_columns.empty() && options.orientation_columns.empty(),
            "{} and {} require {}", OptionReference{"position_columns"},
            OptionReference{"orientation_columns"}, OptionReference{"frames"});
    return nullptr;
  }
  require(options.frames.size() == data.input.size(),
          "{} must have the frames of each of the {} demonstrations, got {}",
          OptionReference{"frames"}, data.input.size(), options.frames.size());
  require(!options.frames[0].empty() && std::ssize(options.frames[0]) <= FrameData::max_frame_count,
          "a demonstration must have 1 to {} frames, got {}", FrameData::max_frame_count,
          options.frames[0].size());
  require(options.context.size() == 0 && !options.maximum_likelihood,
          "{} cannot be combined with {} or {}", OptionReference{"frames"},
          OptionReference{"context"}, OptionReference{"maximum_likelihood"});
  const PoseColumns columns = find_pose_columns(model, options);
  Matrix poses = pack_frames(options.frames, columns);
  if (data.steps.cut_cycles) {
    poses = Matrix(poses(data.recording_indices, Eigen::seqN(0, poses.cols())));
  }
  auto result = std::make_shared<const FrameData>(
      resample_demonstrations(model.parameters(), data.demonstrations()), std::move(poses), columns,
      options.n_basis);
  result->validate(model.parameters().weight_mean.rows(), model.dimension());
  const std::vector<Trajectory> demonstrations = restore_demonstrations(model, *result);
  validate_demonstrated_frames(
      attach_frames(demonstrations, *result, PoseCodec(columns, model.chart(), demonstrations)));
  return result;
}

}  // namespace internal

ProMP ProMP::with_frames(const ObjectFrames& frames) const {
  using namespace internal;
  require(parameters_.frames != nullptr,
          "the model takes no frames: it was learned without them, or already has frames, "
          "via-points or limits applied");
  const FrameData& stored = *parameters_.frames;
  require(std::ssize(frames) == stored.frame_count(), "the model takes {} frames, got {}",
          stored.frame_count(), frames.size());
  std::vector<Trajectory> demonstrations = restore_demonstrations(*this, stored);
  const PoseCodec codec(stored.columns, chart(), demonstrations);
  std::vector<FramedMotion> motions = attach_frames(demonstrations, stored, codec);
  std::vector<Pose> poses = convert_to_poses(frames, stored.columns, "");
  validate_new_frames(motions, poses);
  for (auto&& [demonstration, moved] :
       std::views::zip(demonstrations, transport_motions(std::move(motions), std::move(poses)))) {
    codec.write_poses(demonstration.values, moved, demonstrations[0].values.row(0));
  }

  TrainingData data{{.input = demonstrations, .chart = chart(), .names = names()},
                    {.n_basis = stored.n_basis, .rest = parameters_.rest},
                    parameters_.basis.with_size(stored.n_basis.value_or(
                        std::max(parameters_.basis.size(), min_framed_basis_size))),
                    Phase(duration()).with_cyclic(is_cyclic())};
  data.should_validate = false;
  if (!chart().is_plain()) {
    data.modified = fit_chart(data.chart, demonstrations, names());
  }
  Parameters result = learn_promp(data);
  result.phase = parameters_.phase;
  result.preprocessing = parameters_.preprocessing;
  result.events = parameters_.events;
  result.discrete_columns = parameters_.discrete_columns;
  return ProMP(std::move(result));
}

}  // namespace kinema
