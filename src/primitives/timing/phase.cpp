#include "kinema/primitives/phase.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "kernels/timing.hpp"
#include "kinema/core/require.hpp"
#include "primitives/timing/monotone_curve.hpp"

namespace kinema {
namespace {

constexpr double phase_tolerance = 1e-9;
constexpr double max_decay = 20;
// Below this, the kernel's 1 − exp(x) suffers from cancellation.
constexpr double min_vectorized_decay = 0.1;

double compute_time_fraction(double time, double duration, bool cyclic) {
  const double fraction = time / duration;
  // In this order, NaN becomes 0.
  return std::min(std::max(0.0, cyclic ? fraction - std::floor(fraction) : fraction), 1.0);
}

void require_duration(double duration) {
  require(duration > 0, "the duration must be positive, got {}", duration);
  // Variances of accelerations scale with the fourth power of the rate.
  require(duration >= 1e-20 && duration <= 1e20,
          "the duration must be from 1e-20 s to 1e20 s, got {} s", duration);
}

void require_unit_span(const VectorView& values, const char* name) {
  const double last = values[values.size() - 1];
  require(std::abs(values[0]) <= phase_tolerance && std::abs(last - 1) <= phase_tolerance,
          "the knots' {} must go from 0 to 1, got {} to {}", name, values[0], last);
}

}  // namespace

Phase::Phase(double duration) : duration_(duration) {
  require_duration(duration);
}

Phase Phase::exponential(double decay) {
  require(std::abs(decay) <= max_decay, "the phase's decay must be from -{0} to {0}, got {1}",
          max_decay, decay);
  Phase result;
  if (std::abs(decay) > phase_tolerance) {
    result.shape_ = Shape::exponential;
    result.decay_ = decay;
  }
  return result;
}

Phase Phase::through(const VectorView& shares, const VectorView& phases) {
  require(shares.size() == phases.size() && shares.size() >= 2,
          "a phase needs two or more knots, each a time and a phase, got {} times and {} phases",
          shares.size(), phases.size());
  require_unit_span(shares, "times (fractions of the duration)");
  require_unit_span(phases, "phases");
  Matrix knots(shares.size(), 2);
  knots << shares, phases;
  knots.topRows(1).setZero();
  knots.bottomRows(1).setOnes();
  for (Index knot = 1; knot < knots.rows(); ++knot) {
    require(knots(knot, 0) >= knots(knot - 1, 0) + phase_tolerance,
            "the knots' times must increase, but knot {} is at {} after {}", knot, shares[knot],
            shares[knot - 1]);
    require(phases[knot] >= knots(knot - 1, 1) - phase_tolerance,
            "the knots' phases must not decrease, but go from {} to {} at time {}",
            knots(knot - 1, 1), phases[knot], shares[knot]);
    knots(knot, 1) = std::clamp(knots(knot, 1), knots(knot - 1, 1), 1.0);
  }
  require(phases.maxCoeff() <= 1 + phase_tolerance, "the knots' phases must be <= 1, got {}",
          phases.maxCoeff());
  Phase result;
  result.shape_ = Shape::knots;
  result.curve_ = std::make_shared<const MonotoneCurve>(std::move(knots), false);
  return result;
}

Phase Phase::with_duration(double seconds) const {
  require_duration(seconds);
  Phase result = *this;
  result.duration_ = seconds;
  result.is_timed_ = true;
  return result;
}

Phase Phase::with_timed(bool is_timed) const {
  Phase result = *this;
  result.is_timed_ = is_timed;
  return result;
}

Phase Phase::with_cyclic(bool cyclic) const {
  require(!cyclic || shape_ != Shape::exponential,
          "a cyclic motion cannot have an exponential phase: its rate would be discontinuous "
          "between cycles");
  Phase result = *this;
  result.cyclic_ = cyclic;
  if (curve_ && cyclic != cyclic_) {
    result.curve_ = std::make_shared<const MonotoneCurve>(curve_->knots(), cyclic);
  }
  return result;
}

Matrix Phase::knots() const {
  return curve_ ? curve_->knots() : Matrix(0, 2);
}

bool Phase::contains(double time) const {
  const double tolerance = phase_tolerance * duration_;
  return cyclic_ ? std::isfinite(time / duration_)
                 : time >= -tolerance && time <= duration_ + tolerance;
}

PhaseState Phase::state_at(double time) const noexcept {
  const double fraction = compute_time_fraction(time, duration_, cyclic_);
  PhaseState state{fraction};
  if (shape_ == Shape::exponential) {
    const double normalizer = -std::expm1(-decay_);
    const double slope = decay_ * std::exp(-decay_ * fraction) / normalizer;
    state = {-std::expm1(-decay_ * fraction) / normalizer, slope, -decay_ * slope,
             decay_ * decay_ * slope};
  } else if (shape_ == Shape::knots) {
    Index interval = 0;
    state = curve_->evaluate(fraction, interval);
  }
  const double mean_rate = rate();
  return {state.value, state.rate * mean_rate, state.acceleration * mean_rate * mean_rate,
          state.jerk * mean_rate * mean_rate * mean_rate};
}

Matrix Phase::states_at(const VectorView& times) const {
  // A vectorised range check: each term is zero within the motion, and NaN stays NaN.
  const auto excess = (times.array() - duration_ / 2).abs() - duration_ / 2;
  if ((excess + excess.abs()).sum() != 0) {
    for (const double time : times) {
      require(contains(time) || !cyclic_, "a time must be finite, got {} s", time);
      require(contains(time), "the time {} s is outside the motion, which runs from 0 s to {} s",
              time, duration_);
    }
  }
  Matrix states(times.size(), 3);
  if (!cyclic_ && (shape_ == Shape::linear || std::abs(decay_) >= min_vectorized_decay)) {
    kernels::active<kernels::TimingKernels>().write_phase_states(times.data(), times.size(),
                                                                 duration_, decay_, states.data());
    return states;
  }
  const double mean_rate = rate();
  Index interval = 0;
  for (Index index = 0; index < times.size(); ++index) {
    PhaseState state;
    if (curve_) {
      state = curve_->evaluate(compute_time_fraction(times[index], duration_, cyclic_), interval);
      state = {state.value, state.rate * mean_rate, state.acceleration * mean_rate * mean_rate};
    } else {
      state = state_at(times[index]);
    }
    states(index, 0) = state.value;
    states(index, 1) = state.rate;
    states(index, 2) = state.acceleration;
  }
  return states;
}

}  // namespace kinema
