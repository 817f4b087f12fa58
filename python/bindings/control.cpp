#include "arrays.hpp"
#include "conversions.hpp"
#include "kinema/control/chunk_player.hpp"
#include "kinema/core/require.hpp"
#include "kinema/primitives/dmp_player.hpp"
#include "kinema/primitives/player.hpp"

namespace kinema::python {
namespace {

// A chunk with fewer values takes less time than a switch of Python threads.
constexpr Index min_size_without_gil = 5000;

using SystemArgument = Tuple<ArrayLike, ArrayLike, ArrayLike>;

Matrix to_system_matrix(nb::handle source, std::string_view name) {
  if (source.is_none()) {
    return {};
  }
  const Array<double> array(source, name);
  array.require_shape(array.rank() == 2 && array.size() > 0, "a matrix");
  return as_matrix(array);
}

LinearSystem to_linear_system(const SystemArgument& fields) {
  return {to_system_matrix(fields[0], "A"), to_system_matrix(fields[1], "B"),
          to_vector(fields[2], "c")};
}

auto pack_gains(const Gains& gains) {
  return pack_tuple(to_numpy(gains.feedback), to_numpy(gains.feedforward),
                    to_numpy(gains.noise_covariance));
}

// For a short vector, NumPy's own allocation is several times as fast as a capsule.
Floats copy_to_numpy(const Vector& values) {
  Result<double> result{values.size()};
  std::ranges::copy(values, result.values.begin());
  return nb::borrow<Floats>(result.array);
}

auto pack_state(const MotionState& state) {
  return pack_tuple(copy_to_numpy(state.position), copy_to_numpy(state.velocity),
                    copy_to_numpy(state.acceleration));
}

void step_dmp_player(DMPPlayer& player, double seconds, ArrayLike given_coupling,
                     ObstaclesArgument pairs) {
  const Index count = player.model().n_coordinates();
  Vector coupling = given_coupling.is_none() ? Vector(Vector::Zero(count))
                                             : to_vector(given_coupling, "coupling");
  require(coupling.size() == count && coupling.allFinite(),
          "coupling must be {} finite numbers, one for each coordinate", count);
  const std::span values(coupling.data(), coupling.size());
  for (const Obstacle& obstacle : to_obstacles(pairs)) {
    player.add_avoidance(obstacle, values);
  }
  require(player.step(seconds, values), "dt must be finite and not negative, got {}", seconds);
}

// Declares the methods that both players have.
template <typename AnyPlayer>
nb::class_<AnyPlayer> bind_player(nb::module_& module, const char* name) {
  return nb::class_<AnyPlayer>(module, name)
      .def("step", [](AnyPlayer& self) { return pack_state(self.step()); })
      .def("state", [](const AnyPlayer& self) { return pack_state(self.state()); })
      .def("time", &AnyPlayer::time)
      .def("finished", &AnyPlayer::finished)
      .def("set_speed", &AnyPlayer::set_speed)
      .def("reset_state",
           [](AnyPlayer& self, ArrayLike position, ArrayLike velocity) {
             return self.reset_state(to_vector(position, "position"),
                                     to_vector(velocity, "velocity"));
           })
      .def("explain", &AnyPlayer::explain);
}

void bind_dmp_player(nb::module_& module) {
  bind_player<DMPPlayer>(module, "DMPPlayer")
      .def("__init__",
           [](DMPPlayer* self, const DMP& model, double period, const LimitsArgument& limits,
              ArrayLike initial_position) {
             new (self) DMPPlayer(model, {period, to_limits(limits),
                                          to_vector(initial_position, "initial_position")});
           })
      .def("step",
           [](DMPPlayer& self, double seconds, ArrayLike coupling, ObstaclesArgument obstacles) {
             step_dmp_player(self, seconds, coupling, obstacles);
             return pack_state(self.state());
           })
      .def("set_goal", [](DMPPlayer& self,
                          ArrayLike goal) { return self.try_set_goal(to_vector(goal, "goal")); })
      .def("set_duration", &DMPPlayer::set_duration)
      .def("position", [](const DMPPlayer& self) { return copy_to_numpy(self.position()); })
      .def("velocity", [](const DMPPlayer& self) { return copy_to_numpy(self.velocity()); })
      .def("acceleration",
           [](const DMPPlayer& self) { return copy_to_numpy(self.acceleration()); });
}

auto add_action_chunk(ChunkPlayer& player, ArrayLike given_times, ArrayLike given_actions) {
  const Array<double> times(given_times, "times");
  const Array<double> actions(given_actions, "actions");
  times.require_shape(times.rank() <= 1, "(time,)");
  actions.require_shape(actions.rank() == 1 || actions.rank() == 2, "(time, dimension)");
  // A 1-D array is the one action of a single time, or else one column.
  const Eigen::Map<const Matrix> rows =
      actions.rank() == 1 && times.size() == 1
          ? Eigen::Map<const Matrix>(actions.data(), 1, actions.size())
          : as_matrix(actions);
  std::string message;
  const Replan status =
      without_gil([&] { return player.add_chunk(as_vector(times), rows, &message); },
                  actions.size() >= min_size_without_gil);
  return pack_tuple(status, to_text(message));
}

void bind_chunk_player(nb::module_& module) {
  nb::class_<ChunkPlayer>(module, "ChunkPlayer")
      .def("__init__",
           [](ChunkPlayer* self, const LimitsArgument& limits, ArrayLike initial_position,
              double period, double smoothing, double memory, double timeout, double horizon,
              bool infers_discrete, Iterable<Index> discrete, TextsArgument names) {
             ChunkPlayerOptions options{period, smoothing, memory, timeout, horizon};
             options.names = from_texts(names);
             if (!infers_discrete) {
               options.discrete.emplace();
               for (const nb::handle column : discrete) {
                 options.discrete->push_back(nb::cast<Index>(column));
               }
             }
             new (self) ChunkPlayer(to_limits(limits),
                                    to_vector(initial_position, "initial_position"), options);
           })
      .def("add_chunk", &add_action_chunk)
      .def("step", [](ChunkPlayer& self) { return pack_state(self.step()); })
      .def("step",
           [](ChunkPlayer& self, double elapsed) {
             require(elapsed >= 0 && elapsed <= ChunkPlayer::max_elapsed,
                     "elapsed must be in [0, {}] seconds, got {}", ChunkPlayer::max_elapsed,
                     elapsed);
             return pack_state(self.step(elapsed));
           })
      .def("reset_state",
           [](ChunkPlayer& self, ArrayLike position, ArrayLike velocity) {
             std::string message;
             const Replan status = self.reset_state(to_vector(position, "position"),
                                                    to_vector(velocity, "velocity"), &message);
             return pack_tuple(status, to_text(message));
           })
      .def("state", [](const ChunkPlayer& self) { return pack_state(self.state()); })
      .def("time", &ChunkPlayer::time)
      .def("finished", &ChunkPlayer::finished)
      .def("list_discrete_columns",
           [](const ChunkPlayer& self) { return to_list(self.list_discrete_columns()); });
}

}  // namespace

void bind_control(nb::module_& module) {
  nb::class_<Controller>(module, "Controller")
      .def("__init__",
           [](Controller* self, const ProMP& model, double period, const SystemArgument& system) {
             new (self) Controller(model, period, to_linear_system(system));
           })
      .def("gains", [](Controller& self, double time) { return pack_gains(self.gains(time)); })
      .def("state_mean",
           [](const Controller& self, double time) { return to_numpy(self.state_mean(time)); })
      .def("state_covariance", [](const Controller& self, double time) {
        return to_numpy(self.state_covariance(time));
      });

  nb::enum_<Replan>(module, "Replan")
      .value("accepted", Replan::accepted)
      .value("invalid", Replan::invalid)
      .value("in_the_past", Replan::in_the_past)
      .value("beyond_the_end", Replan::beyond_the_end)
      .value("too_close", Replan::too_close)
      .value("too_many", Replan::too_many)
      .value("mismatch", Replan::mismatch)
      .value("outside_limits", Replan::outside_limits)
      .value("collision", Replan::collision);

  bind_chunk_player(module);
  bind_dmp_player(module);
  bind_player<Player>(module, "Player")
      .def("__init__",
           [](Player* self, const ProMP& model, double period, double start_time, double ramp,
              const SystemArgument& system, ArrayLike spare_acceleration,
              const LimitsArgument& limits, ArrayLike initial_position) {
             new (self) Player(
                 model, {period, start_time, ramp, to_linear_system(system),
                         to_vector(spare_acceleration, "spare_acceleration"), to_limits(limits),
                         to_vector(initial_position, "initial_position")});
           })
      .def("step", [](Player& self, double elapsed) { return pack_state(self.step(elapsed)); })
      .def("coordinates", [](const Player& self) { return pack_state(self.coordinates()); })
      .def("gains", [](Player& self) { return pack_gains(self.gains()); })
      .def("speed", &Player::speed)
      .def("add_via_point",
           [](Player& self, double time,
              const Tuple<ArrayLike, ArrayLike, ArrayLike, ArrayLike>& fields) {
             return self.add_via_point({time, to_vector(fields[0], "position"),
                                        to_vector(fields[1], "velocity"),
                                        to_vector(fields[2], "position_variance"),
                                        to_vector(fields[3], "velocity_variance")});
           })
      .def("set_goal",
           [](Player& self, ArrayLike goal) { return self.set_goal(to_vector(goal, "the goal")); })
      .def("plan", &Player::plan)
      .def("follow", &Player::follow)
      .def("switch_to", &Player::switch_to);
}

}  // namespace kinema::python
