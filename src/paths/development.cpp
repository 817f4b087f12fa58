#include "kinema/paths/development.hpp"

#include "paths/development_pass.hpp"
#include "paths/projection.hpp"
#include "paths/square.hpp"

namespace kinema {
namespace {

// The size of one path's output.
template <typename Real>
Index count_output_values(const StepBatch<Real>& paths, const GeneratorShape& shape,
                          Output output) {
  const Index state_count = output == Output::sequence ? paths.padded_length() : 1;
  return state_count * shape.channels * shape.matrix_size * shape.matrix_size;
}

// Checks the paths' dimension, and that the array `name` has the size of the output.
template <typename Real>
void validate_states(const StepBatch<Real>& paths, const GeneratorShape& shape, Output output,
                     std::size_t size, std::string_view name) {
  require(paths.dimension() == shape.dimension,
          "the paths have {} dimensions, but a channel has {} generators", paths.dimension(),
          shape.dimension);
  require_rows(size, paths.count(), count_output_values(paths, shape, output), name);
}

// Returns z at the end of each piece, given each piece's development from the identity.
template <typename Scalar>
std::vector<Scalar> multiply_pieces(const DevelopmentPass<Scalar>& pass,
                                    const std::vector<Scalar>& factors) {
  std::vector<Scalar> states = factors;
  for (Index offset = 0; offset < std::ssize(states); offset += pass.matrix_stride) {
    if (pass.schedule.pieces[offset / pass.state_stride].first_step > 0) {
      multiply_squares(&states[offset], &states[offset - pass.state_stride], &factors[offset],
                       pass.shape.matrix_size);
    }
  }
  return states;
}

// z at the end of each piece. It is empty unless paths are split.
template <typename Scalar>
std::vector<Scalar> compute_end_states(const DevelopmentPass<Scalar>& pass) {
  if (!pass.schedule.splits_paths) {
    return {};
  }
  std::vector<Scalar> factors(pass.schedule.pieces.size() * pass.state_stride);
  pass.run_forward([&](auto& segment, Index piece, Index channel) {
    segment.forward.end = as_reals(&factors[pass.get_piece_offset(piece, channel)]);
  });
  return multiply_pieces(pass, factors);
}

template <typename Scalar>
void develop_last(const DevelopmentPass<Scalar>& pass, Scalar* output) {
  if (!pass.schedule.splits_paths) {
    pass.run_forward([&](auto& segment, Index path, Index channel) {
      segment.forward.end = as_reals(output + pass.get_last_offset(path, channel));
    });
    return;
  }
  const std::vector<Scalar> states = compute_end_states(pass);
  // A path's last piece overwrites its earlier ones.
  for (Index piece = 0; piece < std::ssize(pass.schedule.pieces); ++piece) {
    std::copy_n(&states[pass.get_piece_offset(piece)], pass.state_stride,
                output + pass.get_last_offset(pass.schedule.pieces[piece].path));
  }
}

template <typename Scalar>
void develop_sequence(const DevelopmentPass<Scalar>& pass, Scalar* output) {
  const std::vector<Scalar> states = compute_end_states(pass);
  pass.run_forward([&](auto& segment, Index piece, Index channel) {
    segment.start = pass.get_start(states, piece, channel);
    segment.forward.states = as_reals(output + pass.get_sequence_offset(piece, channel));
  });
  for (Index path = 0; path < pass.paths.count(); ++path) {
    set_identities(std::span(output + pass.get_offset(path, 0), pass.state_stride),
                   pass.shape.matrix_size);
    for (Index sample = pass.paths.length(path); sample < pass.paths.padded_length(); ++sample) {
      std::copy_n(output + pass.get_last_offset(path), pass.state_stride,
                  output + pass.get_offset(path, sample));
    }
  }
}

// Finds the first sample at which a finite path's development overflows, by bisection.
template <typename Scalar>
[[noreturn]] void report_overflow(const DevelopmentPass<Scalar>& pass, Index path) {
  std::vector<Scalar> state(pass.state_stride);
  Index sample = pass.paths.length(path) - 1;
  for (Index finite = 0; finite + 1 < sample;) {
    const Index middle = (finite + sample) / 2;
    develop_last<Scalar>({pass.paths.select_prefix(path, middle), pass.generators, false, {4, 0}},
                         state.data());
    (all_finite(std::span(state)) ? finite : sample) = middle;
  }
  if (is_compact(pass.generators.group())) {
    fail<Overflow>(
        "the step to sample {} of path {} has a rotation angle too large for {}: scale the "
        "path or the generators down",
        sample, path, precision_name<Scalar>);
  }
  fail<Overflow>(
      "the {} development of path {} overflows {} at sample {}: scale the path or the generators "
      "down, or use a compact group (so, u, su)",
      to_string(pass.generators.group()), path, precision_name<Scalar>, sample);
}

// Sets the cotangent at the end of each path's last piece, in an array (piece, channel, m, m).
template <typename Scalar>
std::vector<Scalar> sum_final_cotangents(const DevelopmentPass<Scalar>& pass,
                                         const Scalar* cotangents) {
  const Index stride = pass.state_stride;
  std::vector<Scalar> sums(pass.schedule.pieces.size() * stride);
  Scalar* sum = sums.data();
  for (const auto [path, first_step, steps] : pass.schedule.pieces) {
    if (first_step + steps + 1 == pass.paths.length(path)) {
      // A sequence's padding repeats the last state, so its cotangents are added to that one's.
      for (Index offset = pass.get_last_offset(path) + (pass.is_sequence ? stride : 0);
           offset < pass.get_offset(path + 1, 0); offset += stride) {
        std::transform(sum, sum + stride, cotangents + offset, sum, std::plus{});
      }
    }
    sum += stride;
  }
  return sums;
}

// Propagates `end_cotangents` from each path's last piece to its earlier ones. Returns z at the end
// of each piece.
template <typename Scalar>
std::vector<Scalar> backpropagate_pieces(const DevelopmentPass<Scalar>& pass,
                                         const Scalar* cotangents,
                                         std::vector<Scalar>& end_cotangents) {
  std::vector<Scalar> factors(end_cotangents.size());
  std::vector<Scalar> pullbacks(pass.is_sequence ? factors.size() : 0);  // Of a piece's outputs.
  pass.run_forward([&](auto& segment, Index piece, Index channel) {
    segment.forward.end = as_reals(&factors[pass.get_piece_offset(piece, channel)]);
    if (pass.is_sequence) {
      segment.cotangents = as_reals(cotangents + pass.get_sequence_offset(piece, channel));
      segment.forward.pulled_back = as_reals(&pullbacks[pass.get_piece_offset(piece, channel)]);
    }
  });
  const Index m = pass.shape.matrix_size;
  for (Index offset = std::ssize(factors) - m * m; offset >= 0; offset -= m * m) {
    if (pass.schedule.pieces[offset / pass.state_stride].first_step > 0) {
      auto previous = map_square(&end_cotangents[offset - pass.state_stride], m);
      previous = map_square(&end_cotangents[offset], m)
                     .lazyProduct(map_square(&factors[offset], m).adjoint());
      if (pass.is_sequence) {
        previous += map_square(&pullbacks[offset], m);
      }
    }
  }
  return multiply_pieces(pass, factors);
}

// Converts the kernels' gradients of the increments to those of the paths' rows.
template <typename Scalar>
void convert_increment_gradients(const StepBatch<RealOf<Scalar>>& paths,
                                 std::span<RealOf<Scalar>> gradients, Index path_stride) {
  // The real form holds each complex entry twice, which doubles the loss.
  constexpr RealOf<Scalar> weight = is_complex_v<Scalar> ? 0.5 : 1;
  if (paths.holds_increments()) {
    std::ranges::transform(gradients, gradients.begin(), [](auto value) { return weight * value; });
    return;
  }
  const Index d = paths.dimension();
  for (Index path = 0; path < paths.count() && !gradients.empty(); ++path) {
    RealOf<Scalar>* gradient = &gradients[path * path_stride];
    for (Index index = paths.length(path) * d - 1; index >= d; --index) {
      gradient[index] = weight * (gradient[index - d] - gradient[index]);
    }
    std::transform(gradient, gradient + d, gradient, [](auto value) { return -weight * value; });
  }
}

// Drops the steps after the last nonzero cotangent of each path whose last state is not finite,
// since the kernels would compute 0·NaN. Returns whether the remaining states are finite.
template <typename Scalar>
bool truncate_unused_steps(StepBatch<RealOf<Scalar>>& paths, Index state_count, Index state_size,
                           std::span<const Scalar> developments,
                           std::span<const Scalar> cotangents) {
  bool is_finite = true;
  for (Index path = 0; path < paths.count(); ++path) {
    const auto get_state = [&](std::span<const Scalar> states, Index index) {
      return states.subspan((path * state_count + index) * state_size, state_size);
    };
    if (all_finite(get_state(developments, state_count - 1))) {
      continue;
    }
    Index last_used = state_count - 1;
    while (last_used >= 0 && is_all_zero(get_state(cotangents, last_used))) {
      --last_used;
    }
    if (last_used < 0 || all_finite(get_state(developments, last_used))) {
      paths.truncate_path(path, std::max<Index>(last_used, 0));
    } else {
      is_finite = false;
    }
  }
  return is_finite;
}

template <typename Scalar>
void develop_steps(StepBatch<RealOf<Scalar>> paths, const Generators<Scalar>& generators,
                   Output output, std::span<Scalar> developments) {
  const bool is_sequence = output == Output::sequence;
  validate_states(paths, generators.shape(), output, developments.size(), "developments");
  const DevelopmentPass<Scalar> pass{
      std::move(paths), generators, is_sequence, {4, is_sequence ? 4.0 : 0.0}};
  if (is_sequence) {
    develop_sequence(pass, developments.data());
  } else {
    develop_last(pass, developments.data());
  }
  // A non-finite value propagates through every later product, so the last state suffices.
  for (Index path = 0; path < pass.paths.count(); ++path) {
    if (!all_finite(developments.subspan(pass.get_last_offset(path), pass.state_stride)) &&
        all_finite(pass.paths[path])) {
      report_overflow(pass, path);
    }
  }
}

// Writes both gradients. `path_stride` is the size of one path's gradient.
template <typename Scalar>
void backpropagate(const DevelopmentPass<Scalar>& pass, const Scalar* developments,
                   const Scalar* cotangents, DevelopmentGradients<Scalar> gradients,
                   Index path_stride) {
  std::vector<Scalar> end_cotangents = sum_final_cotangents(pass, cotangents);
  std::vector<Scalar> end_states;
  if (pass.schedule.splits_paths) {
    end_states = backpropagate_pieces(pass, cotangents, end_cotangents);
  }
  const auto bind = [&](auto& segment, Index piece, Index channel) {
    const auto [path, first_step, steps] = pass.schedule.pieces[piece];
    const Index offset = pass.get_piece_offset(piece, channel);
    segment.start = pass.get_start(end_states, piece, channel);
    if (steps > 0) {  // Otherwise the state is read as zero. A truncated path's is not finite.
      segment.backward.end =
          as_reals(end_states.empty() ? developments + pass.get_last_offset(path, channel)
                                      : &end_states[offset]);
    }
    segment.backward.end_cotangent = as_reals(&end_cotangents[offset]);
    if (pass.is_sequence) {
      segment.cotangents = as_reals(cotangents + pass.get_sequence_offset(piece, channel));
      segment.backward.states = as_reals(developments + pass.get_sequence_offset(piece, channel));
    }
    if (!gradients.paths.empty()) {
      segment.backward.increment_gradient =
          &gradients.paths[path * path_stride + first_step * pass.shape.dimension];
    }
  };
  std::ranges::fill(gradients.paths, 0);
  const Index n = pass.channels.size();
  auto* target = as_reals(gradients.generators.data());
  for (const std::vector<double>& sum :
       pass.run_backward(bind, gradients.generators.empty() ? 0 : gradients.group_count)) {
    // The even rows of the real form are the complex matrix.
    for (Index first = 0; first < std::ssize(sum); first += reals_in<Scalar> * n) {
      target = std::copy_n(&sum[first], n, target);
    }
  }
  project_onto_algebra(pass.generators.group(), pass.shape.matrix_size, gradients.generators);
  convert_increment_gradients<Scalar>(pass.paths, gradients.paths, path_stride);
}

template <typename Scalar>
void develop_steps_backward(StepBatch<RealOf<Scalar>> paths, const Generators<Scalar>& generators,
                            Output output, std::span<const Scalar> developments,
                            std::span<const Scalar> cotangents,
                            DevelopmentGradients<Scalar> gradients) {
  const bool is_sequence = output == Output::sequence;
  const GeneratorShape& shape = generators.shape();
  const Index path_stride =
      (paths.padded_length() - (paths.holds_increments() ? 1 : 0)) * paths.dimension();
  validate_states(paths, shape, output, developments.size(), "developments");
  validate_states(paths, shape, output, cotangents.size(), "cotangents");
  require(gradients.group_count >= 1 && paths.count() % gradients.group_count == 0,
          "group_count must be a positive divisor of the batch size {}, got {}", paths.count(),
          gradients.group_count);
  if (!gradients.generators.empty()) {
    require_rows(gradients.generators.size(), gradients.group_count, shape.entries(),
                 "generators' gradient");
  }
  if (!gradients.paths.empty()) {
    require_rows(gradients.paths.size(), paths.count(), path_stride, "paths' gradients");
  }

  const bool has_finite_states =
      truncate_unused_steps(paths, is_sequence ? paths.padded_length() : 1,
                            shape.entries() / shape.dimension, developments, cotangents);
  // All the channels of a path add to its one gradient, so they then run on one thread.
  const StepCost cost{is_compact(generators.group()) ? 9.0 : 19.0, is_sequence ? 5.0 : 4.0,
                      gradients.paths.empty()};
  backpropagate<Scalar>({std::move(paths), generators, is_sequence, cost}, developments.data(),
                        cotangents.data(), gradients, path_stride);
  if (!(all_finite(gradients.generators) && all_finite(gradients.paths)) && has_finite_states &&
      all_finite(cotangents)) {
    fail<Overflow>(
        "the gradient of the {} development overflows {}: scale the paths or the generators down",
        to_string(generators.group()), precision_name<Scalar>);
  }
}

}  // namespace

template <typename Scalar, PathEncoding encoding>
void develop(const PathBatch<RealOf<Scalar>, encoding>& paths, const Generators<Scalar>& generators,
             Output output, SpanOf<Scalar> developments) {
  develop_steps<Scalar>(paths, generators, output, developments);
}

template <typename Scalar, PathEncoding encoding>
std::vector<Scalar> develop(const PathBatch<RealOf<Scalar>, encoding>& paths,
                            const Generators<Scalar>& generators, Output output) {
  const StepBatch steps(paths);
  std::vector<Scalar> developments(paths.count() *
                                   count_output_values(steps, generators.shape(), output));
  develop_steps<Scalar>(steps, generators, output, developments);
  return developments;
}

template <typename Scalar, PathEncoding encoding>
void develop_backward(const PathBatch<RealOf<Scalar>, encoding>& paths,
                      const Generators<Scalar>& generators, Output output,
                      SpanOf<const Scalar> developments, SpanOf<const Scalar> cotangents,
                      DevelopmentGradients<Scalar> gradients) {
  develop_steps_backward<Scalar>(paths, generators, output, developments, cotangents, gradients);
}

#define KINEMA_INSTANTIATE_BATCH(Scalar, Batch)                                                   \
  template void develop(const Batch<RealOf<Scalar>>&, const Generators<Scalar>&, Output,          \
                        SpanOf<Scalar>);                                                          \
  template std::vector<Scalar> develop(const Batch<RealOf<Scalar>>&, const Generators<Scalar>&,   \
                                       Output);                                                   \
  template void develop_backward(const Batch<RealOf<Scalar>>&, const Generators<Scalar>&, Output, \
                                 SpanOf<const Scalar>, SpanOf<const Scalar>,                      \
                                 DevelopmentGradients<Scalar>);
#define KINEMA_INSTANTIATE(Scalar)            \
  KINEMA_INSTANTIATE_BATCH(Scalar, PathBatch) \
  KINEMA_INSTANTIATE_BATCH(Scalar, IncrementBatch)
KINEMA_FOR_EACH_SCALAR(KINEMA_INSTANTIATE)
#undef KINEMA_INSTANTIATE
#undef KINEMA_INSTANTIATE_BATCH

}  // namespace kinema
