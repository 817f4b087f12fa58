#include "kinema/io/sampling.hpp"

#include "core/statistics.hpp"

namespace kinema {

Sampling measure_sampling(const Trajectory& motion) {
  motion.validate("the motion");
  Sampling sampling;
  sampling.missing_values = motion.values.array().isNaN().count();
  std::vector<double> intervals;
  for (Index row = 1; row < motion.length(); ++row) {
    if (motion.times[row] > motion.times[row - 1]) {
      intervals.push_back(motion.times[row] - motion.times[row - 1]);
    }
  }
  sampling.repeated_times = motion.length() - 1 - std::ssize(intervals);
  if (intervals.empty()) {
    return sampling;
  }
  // The upper quartile, because samples that arrive in bursts make the median interval tiny.
  const double max_interval = 5 * compute_quantile(intervals, 0.75);
  double sampled_time = motion.duration();
  for (Index row = 1; row < motion.length(); ++row) {
    if (const double interval = motion.times[row] - motion.times[row - 1];
        interval > max_interval) {
      sampling.gaps.push_back({motion.times[row - 1], interval});
      sampled_time -= interval;
    }
  }
  sampling.rate =
      static_cast<double>(motion.length() - 1 - std::ssize(sampling.gaps)) / sampled_time;
  return sampling;
}

}  // namespace kinema
