#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kinema/control/motion_state.hpp"
#include "kinema/control/replan.hpp"
#include "kinema/primitives/limits.hpp"

namespace kinema {

/// All durations are in seconds.
struct ChunkPlayerOptions {
  double period = 1e-3;  ///< The time step.
  /// The time constant of the smoothness prior. Motion above 1 / (2π smoothing) Hz is suppressed.
  double smoothing = 0.04;
  /// A chunk that starts this much earlier than another has 1/e of its weight.
  double memory = 0.5;
  /// How long after the time of the last action the player may still move towards it.
  double timeout = 1;
  /// How far ahead of the clock a chunk may end. The player's storage is proportional to it.
  double horizon = 60;
  /// The columns that switch between the actions' values, without smoothing or derivative limits.
  /// If it is absent, those that alone have no derivative limit, while they take at most two
  /// values.
  std::optional<std::vector<Index>> discrete{};
  /// One for each column, or none. They select `Limits::joints`, and appear in messages.
  std::vector<std::string> names{};
};

/// Fuses overlapping chunks of position targets into commands with continuous acceleration. No
/// sequence of chunks gives commands whose finite differences exceed the limits.
///
/// Any thread may call `add_chunk` and `time`. The other methods belong to one control thread, and
/// never wait for another thread. After construction, only the `message` of a refusal allocates.
class ChunkPlayer {
 public:
  static constexpr double max_elapsed = 1e6;

  /// Starts at rest at `initial_position`, at time 0. Throws `InvalidInput`.
  ChunkPlayer(const Limits& limits, const VectorView& initial_position,
              const ChunkPlayerOptions& options = {});
  ChunkPlayer(ChunkPlayer&& other) noexcept;
  ChunkPlayer& operator=(ChunkPlayer&& other) noexcept;
  ~ChunkPlayer();

  /// `actions` has a row for each of `times`, which increase on the player's clock and may begin in
  /// the past. A refusal leaves the player unchanged, and writes its cause to `message` if given.
  [[nodiscard]] Replan add_chunk(const VectorView& times, const MatrixView& actions,
                                 std::string* message = nullptr) noexcept;

  /// Advances by one period.
  const MotionState& step() noexcept;
  /// Advances by `elapsed` seconds. It has no effect unless `elapsed` is in (0, `max_elapsed`].
  const MotionState& step(double elapsed) noexcept;
  /// Continues from a measured state, which becomes the command. Without `velocity` it is at rest.
  /// Pending actions stay valid, and discrete columns keep their levels.
  [[nodiscard]] Replan reset_state(const VectorView& position,
                                   const VectorView& velocity = Vector(),
                                   std::string* message = nullptr) noexcept;

  [[nodiscard]] const MotionState& state() const noexcept;
  /// The sum of the time steps so far.
  [[nodiscard]] double time() const noexcept;
  /// Whether no action is pending and the command is at rest.
  [[nodiscard]] bool finished() const noexcept;
  /// The columns that are discrete at present, whether stated or inferred. It allocates.
  [[nodiscard]] std::vector<Index> list_discrete_columns() const;

 private:
  struct Implementation;

  std::unique_ptr<Implementation> implementation_;
};

}  // namespace kinema
