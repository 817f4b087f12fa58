#include <algorithm>
#include <array>

#include "conversions.hpp"
#include "kinema/core/require.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/preprocessing/event_mismatches.hpp"
#include "kinema/primitives/continuation.hpp"
#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/polynomial_table.hpp"
#include "kinema/primitives/prodmp_basis.hpp"
#include "kinema/primitives/promp_mixture.hpp"

namespace kinema::python {
namespace {

Derivative parse_derivative(std::string_view name) {
  const auto& names = derivative_names;
  const auto* found = std::find(names.begin(), names.end(), name);
  require(found != names.end(),
          "the derivative must be 'position', 'velocity', 'acceleration' or 'jerk', not '{}'",
          name);
  return static_cast<Derivative>(found - names.begin());
}

/// One time, for which results have no time axis, or an array of them.
struct Times {
  explicit Times(nb::handle source) {
    if (PyFloat_Check(source.ptr())) {
      values = to_vector(source, "times");
      return;
    }
    const Array<double> array(source, "times");
    values = as_vector(array);
    is_scalar = array.rank() == 0;
  }

  /// A result with a row for each time.
  [[nodiscard]] Floats to_numpy(Matrix rows) const {
    const std::array shape{rows.rows(), rows.cols()};
    return python::to_numpy(std::move(rows), Shape(shape).subspan(is_scalar ? 1 : 0));
  }

  Vector values;
  bool is_scalar = true;
};

template <typename Model>
nb::class_<Model> bind_primitive(nb::module_& module, const char* name) {
  return nb::class_<Model>(module, name)
      .def("dimension", &Model::dimension)
      .def("duration", &Model::duration)
      .def("is_cyclic", &Model::is_cyclic)
      .def("with_duration", &Model::with_duration)
      .def("names", [](const Model& model) { return to_texts(model.names()); })
      .def("n_basis", [](const Model& model) { return model.parameters().basis.size(); })
      .def("rotations",
           [](const Model& model) { return to_texts(model.chart().describe(model.names())); })
      .def("events",
           [](const Model& model) {
             return to_list(model.events(), [](const Event& event) {
               return pack_tuple(event.column, event.time, event.value);
             });
           })
      .def("discrete_columns",
           [](const Model& model) {
             return to_list(model.parameters().discrete_columns,
                            [](const DiscreteColumn& discrete) { return discrete.column; });
           })
      .def("preprocessing", [](const Model& model) {
        return model.parameters().preprocessing.transform([](PreprocessingSteps steps) {
          return pack_tuple(steps.remove_glitches, steps.cut_cycles, steps.trim, steps.align,
                            steps.align_events,
                            steps.motion_interval.transform([](MotionInterval interval) {
                              return pack_tuple(interval.onset, interval.end);
                            }));
        });
      });
}

// Whether `pass_count` passes over the weights take more than some tens of microseconds.
bool is_worth_releasing_gil(const ProMP& model, Index pass_count) {
  return pass_count > 100'000 / model.parameters().weight_mean.size();
}

Index get_latent_count(const ProMP& model) {
  return model.parameters().weight_covariance.n_latents();
}

template <Matrix (ProMP::*moment)(const VectorView&, Derivative) const>
Floats evaluate_moment(const ProMP& model, ArrayLike source, std::string_view derivative) {
  const Times times(source);
  Matrix result =
      without_gil([&] { return (model.*moment)(times.values, parse_derivative(derivative)); },
                  is_worth_releasing_gil(model, times.values.size()));
  return times.to_numpy(std::move(result));
}

template <typename Model>
Floats sample_motions(const Model& model, ArrayLike source, Index count, std::uint64_t seed,
                      std::string_view derivative, const LimitsArgument& bounds) {
  const Times times(source);
  const Limits limits = to_limits(bounds);
  std::vector<Index> shape{std::max<Index>(count, 0), times.values.size(), model.dimension()};
  if (times.is_scalar) {
    shape.erase(shape.begin() + 1);
  }
  const Result<double> motions(shape);
  double* next = motions.values.data();
  const Derivative order = parse_derivative(derivative);
  const auto store = [&](const Matrix& motion) {
    next = std::copy_n(motion.data(), motion.size(), next);
  };
  if (limits.empty()) {
    without_gil(
        [&] { model.for_each_sample(times.values, count, seed, order, store); },
        is_worth_releasing_gil(model, count * (times.values.size() + get_latent_count(model))));
  } else {
    without_gil([&] {
      for_each_limited_sample(model, limits, count, seed, [&](const ProMP& sample) {
        store(sample.mean(times.values, order));
      });
    });
  }
  return motions.array;
}

void set_context(FitOptions& options, ArrayLike source) {
  const Array<double> array(source, "context");
  array.require_shape((array.rank() == 1 || array.rank() == 2) && array.size() > 0,
                      "(demonstration, value)");
  options.context = as_matrix(array);
}

template <typename Model>
double compute_log_likelihood(const Model& model, MotionArgument motion) {
  const Trajectory demonstration = to_trajectory(motion, "the demonstration");
  return without_gil([&] { return model.log_likelihood(demonstration); });
}

void set_frames(FitOptions& options, Iterable<ArrayLike> source) {
  for (const nb::handle frames : source) {
    options.frames.push_back(to_object_frames(frames));
  }
  require(!options.frames.empty(), "frames is empty, expected (demonstration, frame, 4, 4)");
}

using OperationArgument = nb::typed<nb::callable, ProMP(ProMP)>;

// The GIL stays held for the callback, whose errors are translated back for `apply`.
ProMPMixture apply_to_mixture(const ProMPMixture& model, const OperationArgument& operation,
                              ViaPointsArgument via_points) {
  const auto call_operation = [&](const ProMP& component) {
    try {
      return nb::cast<ProMP>(operation(ProMP(component)));
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("kinema.errors").attr("InvalidInput"))) {
        throw;
      }
      throw InvalidInput(from_text(error.value()), from_texts(error.value().attr("options")));
    }
  };
  return model.apply(call_operation, to_via_points(via_points));
}

auto from_summary(const FitSummary& summary) {
  const auto prior = summary.prior.transform([](const auto& settings) {
    return pack_tuple(settings.strength, settings.length_scale, settings.variance_factor);
  });
  const auto held_out = summary.held_out.transform(
      [](const auto& score) { return pack_tuple(score.error, score.coverage); });
  return pack_tuple(summary.stop_reason == StopReason::converged, to_tuple(summary.log_likelihoods),
                    prior, held_out, to_tuple(summary.fit_errors), to_tuple(summary.distances),
                    to_tuple(summary.outliers), from_glitches(summary.glitches),
                    to_tuple(summary.event_mismatches));
}

template <typename Model>
auto fit_promp(MotionsArgument motions, const FitOptions& options) {
  const std::vector<Trajectory> demonstrations = to_demonstrations(motions);
  FitSummary summary;
  Model model = without_gil([&] { return Model::fit(demonstrations, options, &summary); });
  return pack_tuple(std::move(model), from_summary(summary));
}

template <typename Model>
auto continue_learning(const Model& model, MotionsArgument motions, const FitOptions& options) {
  const std::vector<Trajectory> demonstrations = to_demonstrations(motions);
  FitSummary summary;
  Model result = without_gil([&] {
    return add_demonstrations(model, demonstrations, {options.context, options.frames}, &summary);
  });
  return pack_tuple(std::move(result), from_summary(summary));
}

template <typename Model>
auto list_event_mismatches(const Model& model, MotionsArgument motions) {
  const EventTimeline timeline = get_event_timeline(model.parameters());
  if (model.is_cyclic() || (timeline.events.empty() && timeline.discrete_columns.empty())) {
    return to_tuple(std::vector<Index>());
  }
  const std::vector<Trajectory> demonstrations = to_demonstrations(motions);
  return to_tuple(without_gil([&] { return find_event_mismatches(demonstrations, timeline); }));
}

Floats compute_rollout(const DMP& model, ArrayLike query_times, std::string_view derivative,
                       ObstaclesArgument pairs) {
  const Times times(query_times);
  const std::vector<Obstacle> obstacles = to_obstacles(pairs);
  return times.to_numpy(without_gil(
      [&] { return model.rollout(times.values, parse_derivative(derivative), obstacles); },
      !obstacles.empty() || times.values.size() > 1000));
}

// A 1-D array with the size of `reference` takes its shape.
Matrix to_weights(nb::handle source, const Matrix& reference = {}) {
  const Array<double> array(source, "weights");
  if (array.rank() == 1 && array.size() == reference.size()) {
    return Matrix::Map(array.data(), reference.rows(), reference.cols());
  }
  array.require_shape(array.rank() == 2, "(dimension, basis function)");
  return as_matrix(array);
}

template <typename Real>
AnyArray evaluate_table(nb::handle table_source, nb::handle point_source) {
  const Array<Real> table(table_source, "table");
  const Array<Real> points(point_source, "points");
  table.require_shape(table.rank() == 3, "(power, interval, function)");
  std::vector<Index> shape(std::from_range, points.shape());
  shape.push_back(table.shape(2));
  const Result<Real> result(shape);
  PolynomialTable<Real>{table.values(), table.shape(1), table.shape(2)}.evaluate(points.values(),
                                                                                 result.values);
  return result.array;
}

void bind_prodmp_basis(nb::module_& module) {
  module.def("evaluate_polynomial_table", [](ArrayLike table, ArrayLike points) {
    return UntypedArray(table).is_single ? evaluate_table<float>(table, points)
                                         : evaluate_table<double>(table, points);
  });
  nb::class_<ProDMPBasis>(module, "ProDMPBasis")
      .def(nb::init<Index, double, double>())
      .def_ro_static("default_alpha", &ProDMPBasis::default_alpha)
      .def(
          "compute_forcing",
          [](const ProDMPBasis& basis, ArrayLike source) {
            const Times times(source);
            return times.to_numpy(without_gil([&] { return basis.compute_forcing(times.values); }));
          })
      .def("compute_basis_matrix",
           [](const ProDMPBasis& basis, ArrayLike source, std::string_view derivative) {
             const Times times(source);
             return times.to_numpy(without_gil([&] {
               return basis.compute_basis_matrix(times.values, parse_derivative(derivative));
             }));
           })
      .def("compute_motion",
           [](const ProDMPBasis& basis, ArrayLike weights, ArrayLike source, ArrayLike position,
              ArrayLike velocity, double initial_time, std::string_view derivative) {
             const Times times(source);
             return times.to_numpy(
                 basis.compute_motion(to_weights(weights), times.values,
                                      {to_vector(position, "initial_position"),
                                       to_vector(velocity, "initial_velocity"), initial_time},
                                      parse_derivative(derivative)));
           });
}

}  // namespace

void bind_primitives(nb::module_& module) {
  bind_prodmp_basis(module);

  nb::class_<Phase>(module, "Phase")
      .def(nb::init<>())
      .def_ro_static("default_decay", &Phase::default_decay)
      .def_static("exponential", &Phase::exponential)
      .def_static("through",
                  [](ArrayLike shares, ArrayLike phases) {
                    return Phase::through(to_vector(shares, "shares"), to_vector(phases, "phases"));
                  })
      .def("states_at", [](const Phase& phase, ArrayLike times) {
        return to_numpy(phase.states_at(as_vector(Array<double>(times, "times"))));
      });

  nb::class_<RotationOptions>(module, "RotationOptions")
      .def(
          nb::init<std::vector<std::string>, std::vector<std::string>, std::vector<std::string>,
                   std::vector<std::string>, std::vector<std::string>, std::vector<std::string>>());

  nb::class_<EventOptions>(module, "EventOptions")
      .def(nb::init<std::vector<std::string>, std::vector<std::string>, bool>());

  nb::class_<FitOptions>(module, "FitOptions")
      .def(nb::init<>())
      .def_rw("n_basis", &FitOptions::n_basis)
      .def_prop_rw(
          "context", [](const FitOptions& options) { return to_numpy(options.context); },
          set_context)
      .def_prop_rw(
          "frames", [](const FitOptions& options) { return options.frames.size(); }, set_frames)
      .def_rw("position_columns", &FitOptions::position_columns)
      .def_rw("orientation_columns", &FitOptions::orientation_columns)
      .def_rw("average_routes", &FitOptions::average_routes)
      .def_rw("n_components", &FitOptions::n_components)
      .def_rw("with_velocities", &FitOptions::with_velocities)
      .def_rw("rotations", &FitOptions::rotations)
      .def_rw("events", &FitOptions::events)
      .def_rw("maximum_likelihood", &FitOptions::maximum_likelihood)
      .def_rw("remove_glitches", &FitOptions::remove_glitches)
      .def_rw("trim", &FitOptions::trim)
      .def_rw("align", &FitOptions::align)
      .def_rw("phase", &FitOptions::phase)
      .def_rw("cyclic", &FitOptions::cyclic)
      .def_rw("rough_period", &FitOptions::rough_period)
      .def_rw("already_cut", &FitOptions::already_cut)
      .def_prop_rw(
          "rest",
          [](const FitOptions& options) {
            return options.rest.transform([](RestEnds rest) { return to_string(rest); });
          },
          [](FitOptions& options, std::string_view name) { options.rest = parse_rest_ends(name); })
      .def_rw("max_iterations", &FitOptions::max_iterations)
      .def_rw("tolerance", &FitOptions::tolerance);

  bind_primitive<ProMP>(module, "ProMP")
      .def_static("fit", fit_promp<ProMP>)
      .def("add_demonstrations", continue_learning<ProMP>)
      .def("find_event_mismatches", list_event_mismatches<ProMP>)
      .def("weight_mean",
           [](const ProMP& model) { return to_numpy(model.parameters().weight_mean); })
      .def("weight_covariance",
           [](const ProMP& model) {
             return to_numpy(
                 without_gil([&] { return model.parameters().weight_covariance.dense(); }));
           })
      .def("position_noise",
           [](const ProMP& model) { return to_numpy(model.parameters().position_noise); })
      .def("mean", evaluate_moment<&ProMP::mean>)
      .def("std", evaluate_moment<&ProMP::std>)
      .def("covariance",
           [](const ProMP& model, double time, std::string_view derivative) {
             return to_numpy(model.covariance(time, parse_derivative(derivative)));
           })
      .def("sample", sample_motions<ProMP>)
      .def("log_likelihood", compute_log_likelihood<ProMP>)
      .def("angular_velocity",
           [](const ProMP& model, ArrayLike source) {
             const Times times(source);
             return times.to_numpy(model.angular_velocity(times.values));
           })
      .def("condition",
           [](const ProMP& model, ViaPointsArgument via_points) {
             const std::vector<ViaPoint> points = to_via_points(via_points);
             return without_gil(
                 [&] { return model.condition(points); },
                 is_worth_releasing_gil(model, std::ssize(points) * get_latent_count(model)));
           })
      .def("constraints",
           [](const ProMP& model) {
             return to_list(model.constraints(), [](const Constraint& constraint) {
               return pack_tuple(constraint.time, to_string(constraint.derivative),
                                 constraint.coordinate, constraint.target, constraint.variance);
             });
           })
      .def("rest", [](const ProMP& model) { return to_string(model.parameters().rest); })
      .def("context_size", [](const ProMP& model) { return model.parameters().context.size(); })
      .def("with_context",
           [](const ProMP& model, ArrayLike context) {
             return model.with_context(to_vector(context, "context"));
           })
      .def("frame_count",
           [](const ProMP& model) {
             return model.parameters().frames ? model.parameters().frames->frame_count() : 0;
           })
      .def("with_frames",
           [](const ProMP& model, ArrayLike source) {
             const ObjectFrames frames = to_object_frames(source);
             return without_gil([&] { return model.with_frames(frames); });
           })
      .def_static(
          "from_weights",
          [](ArrayLike weights, double duration, bool cyclic, std::vector<std::string> names) {
            return ProMP::from_weights(to_weights(weights), Phase(duration).with_cyclic(cyclic),
                                       std::move(names));
          })
      .def("with_weights",
           [](const ProMP& model, ArrayLike weights) {
             return model.with_weights(to_weights(weights, model.parameters().weight_mean));
           })
      .def("compute_basis_matrix",
           [](const ProMP& model, ArrayLike source, std::string_view derivative, bool strict) {
             const Times times(source);
             return times.to_numpy(
                 model.compute_basis_matrix(times.values, parse_derivative(derivative), strict));
           })
      .def("phase", [](const ProMP& model) { return model.parameters().phase; })
      .def("with_phase", &ProMP::with_phase);

  nb::class_<ProMPMixture, ProMP>(module, "ProMPMixture")
      .def_static("fit", fit_promp<ProMPMixture>)
      .def("add_demonstrations", continue_learning<ProMPMixture>)
      .def("components", [](const ProMPMixture& model) { return model.components(); })
      .def("weights", [](const ProMPMixture& model) { return to_numpy(model.weights()); })
      .def("assignments", [](const ProMPMixture& model) { return to_tuple(model.assignments()); })
      .def("most_probable_index", &ProMPMixture::most_probable_index)
      .def("sample", sample_motions<ProMPMixture>)
      .def("log_likelihood", compute_log_likelihood<ProMPMixture>)
      .def("apply", apply_to_mixture);

  bind_primitive<DMP>(module, "DMP")
      .def_static("fit",
                  [](MotionsArgument motions, const FitOptions& options) {
                    const auto demonstrations = to_demonstrations(motions);
                    return fit_with_glitches([&](auto* glitches) {
                      return DMP::fit(demonstrations, options, glitches);
                    });
                  })
      .def("start", [](const DMP& model) { return to_numpy(model.start()); })
      .def("goal", [](const DMP& model) { return to_numpy(model.goal()); })
      .def("with_start",
           [](const DMP& model, ArrayLike start) {
             return model.with_start(to_vector(start, "start"));
           })
      .def("with_goal", [](const DMP& model,
                           ArrayLike goal) { return model.with_goal(to_vector(goal, "goal")); })
      .def("find_event_mismatches", list_event_mismatches<DMP>)
      .def("rollout", compute_rollout);
}

}  // namespace kinema::python
