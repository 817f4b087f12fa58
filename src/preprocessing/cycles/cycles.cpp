#include "kinema/primitives/cycles.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/spans.hpp"
#include "core/statistics.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "preprocessing/cycles/cycle_matcher.hpp"
#include "preprocessing/cycles/period_estimation.hpp"
#include "preprocessing/demonstrations.hpp"

// Segments of each recording are matched against a template, the mean cycle. Dynamic programming
// selects the segmentation with the best total score, from which the template is then recomputed.

namespace kinema {
namespace {

using namespace internal;

struct MatchCriteria {
  double min_score = 0.4;
  double length_penalty = 0;
};

// Subtracts the moving average over one period, which contains the drift and none of the cycle.
// Near the ends, that average is extrapolated linearly.
Vector detrend(const Vector& bins) {
  const Index window_count = bins.size() - bins_per_cycle + 1;
  const Vector is_valid = bins.array().isFinite().cast<double>();
  const Vector values = bins.array().isFinite().select(bins, 0.0);
  const Vector averages = Vector::NullaryExpr(window_count, [&](Index first) {
    return values.segment(first, bins_per_cycle).sum() /
           is_valid.segment(first, bins_per_cycle).sum();
  });
  const Index slope_span = std::min(bins_per_cycle, window_count - 1);
  return Vector::NullaryExpr(bins.size(), [&](Index bin) {
    const Index window = bin - bins_per_cycle / 2;
    const Index nearest = std::clamp<Index>(window, 0, window_count - 1);
    const Index overhang = std::abs(window - nearest);
    if (overhang == 0) {
      return bins[bin] - averages[nearest];
    }
    const double trend =
        averages[nearest] - averages[window < 0 ? slope_span : nearest - slope_span];
    return bins[bin] - averages[nearest] -
           trend * static_cast<double>(overhang) / static_cast<double>(slope_span);
  });
}

// Each column is normalised to unit power and weighted by its periodicity.
BinnedRecording bin_recording(const Trajectory& signal, double period, const Vector& periodicity) {
  const double bin_width = period / bins_per_cycle;
  const Matrix means = compute_bin_means(signal, bin_width);
  BinnedRecording recording{bin_width, Matrix(means.cols(), (periodicity.array() > 0).count())};
  for (Index column = 0, output_column = 0; column < periodicity.size(); ++column) {
    if (periodicity[column] > 0) {
      const Vector bins = detrend(means.row(column).transpose());
      const auto is_valid = bins.array().isFinite();
      const double mean_square =
          is_valid.select(bins.array().square(), 0.0).sum() / static_cast<double>(is_valid.count());
      recording.bins.col(output_column++) = bins * periodicity[column] / std::sqrt(mean_square);
    }
  }
  return recording;
}

// The segment of high energy that best matches the one that follows it.
CycleSegment select_initial_template(const BinnedRecording& recording) {
  const Index pair_count = recording.bins.rows() - bins_per_cycle;
  const auto current = recording.bins.topRows(pair_count).array();
  const auto delayed = recording.bins.bottomRows(pair_count).array();
  const auto terms = (current * delayed - (current - delayed).square()).eval();
  const Vector similarity = terms.isFinite().select(terms, 0.0).rowwise().sum();
  const Index window = std::min(bins_per_cycle, pair_count);
  Index best = 0;
  Vector::NullaryExpr(pair_count - window + 1, [&](Index first) {
    return similarity.segment(first, window).sum();
  }).maxCoeff(&best);
  return {static_cast<double>(best), static_cast<double>(best + bins_per_cycle)};
}

Matrix compute_mean_cycle(std::span<const BinnedRecording> recordings) {
  Matrix sum = Matrix::Zero(bins_per_cycle, recordings[0].bins.cols());
  Matrix counts = sum;
  Matrix resampled;
  for (const BinnedRecording& recording : recordings) {
    for (const CycleSegment cycle : recording.cycles) {
      recording.resample(cycle, resampled);
      sum.array() += resampled.array().isFinite().select(resampled.array(), 0.0);
      counts.array() += resampled.array().isFinite().cast<double>();
    }
  }
  return sum.cwiseQuotient(counts.cwiseMax(1.0));
}

// The segments of whole bins with the greatest total score above `min_score`. A penalty on gaps
// makes neighbouring cycles share a boundary.
std::vector<CycleSegment> select_cycles(const BinnedRecording& recording,
                                        const CycleMatcher& matcher, double min_score) {
  constexpr double gap_penalty = 0.1;
  // The bins end up to one bin before the recording does.
  const Index last = recording.bins.rows() + 1;
  struct Boundary {
    double score = -1;   // Of the best segmentation whose last cycle ends here.
    Index start = 0;     // Of that cycle.
    Index previous = 0;  // The end of the preceding cycle, or 0.
  };
  std::vector<Boundary> boundaries(last + 1);
  boundaries[0].score = 0;
  Index best = 0;
  constexpr Index batch_size = 128;
  Matrix scores;
  for (Index start = 0; start <= last; ++start) {
    if (start % batch_size == 0) {
      check_interrupt();
      scores = matcher.score_all_segments(recording, start, std::min(batch_size, last + 1 - start));
    }
    best = boundaries[start].score > boundaries[best].score ? start : best;
    const double score_after_gap = boundaries[best].score - (best > 0 ? gap_penalty : 0);
    const Index previous = boundaries[start].score >= score_after_gap ? start : best;
    const double previous_score = std::max(boundaries[start].score, score_after_gap);
    for (Index end = start + min_cycle_bins; end <= std::min(start + max_cycle_bins, last); ++end) {
      const double score = scores(start % batch_size, end - start - min_cycle_bins) - min_score;
      if (score > 0 && previous_score + score > boundaries[end].score) {
        boundaries[end] = {previous_score + score, start, previous};
      }
    }
  }
  std::vector<CycleSegment> cycles;
  for (Index end = best; end > 0; end = boundaries[end].previous) {
    cycles.push_back({static_cast<double>(boundaries[end].start), static_cast<double>(end)});
  }
  std::ranges::reverse(cycles);
  return cycles;
}

// Moves each boundary by a fraction of a bin to the maximum of the adjacent cycles' scores, by
// parabolic interpolation.
void refine_boundaries(BinnedRecording& recording, CycleMatcher& matcher) {
  constexpr double max_shift = 0.5;
  const auto refine = [&](CycleSegment* ending, CycleSegment* starting) {
    const auto score_shift = [&](double shift) {
      return (ending ? matcher.score_segment(recording, {ending->start, ending->end + shift}) : 0) +
             (starting ? matcher.score_segment(recording, {starting->start + shift, starting->end})
                       : 0);
    };
    const double shift = max_shift * locate_parabola_peak(score_shift(-max_shift), score_shift(0),
                                                          score_shift(max_shift));
    if (ending) {
      ending->end += shift;
    }
    if (starting) {
      starting->start += shift;
    }
  };
  CycleSegment* previous = nullptr;
  for (CycleSegment& cycle : recording.cycles) {
    if (previous && previous->end != cycle.start) {
      refine(std::exchange(previous, nullptr), nullptr);
    }
    refine(std::exchange(previous, &cycle), &cycle);
  }
  if (previous) {
    refine(previous, nullptr);
  }
}

// A cycle that the recording's start or end truncates can match as a short cycle.
void remove_truncated_cycles(BinnedRecording& recording) {
  std::vector<CycleSegment>& cycles = recording.cycles;
  const auto is_truncated = [](CycleSegment cycle, CycleSegment neighbour, double edge_distance) {
    return edge_distance < 2 && cycle.length() < 0.9 * neighbour.length();
  };
  if (cycles.size() > 2 && is_truncated(cycles[0], cycles[1], cycles[0].start)) {
    cycles.erase(cycles.begin());
  }
  if (cycles.size() > 2 &&
      is_truncated(cycles.back(), cycles[cycles.size() - 2],
                   static_cast<double>(recording.bins.rows()) - cycles.back().end)) {
    cycles.pop_back();
  }
}

// Derives the criteria from the current cycles' median score, and removes the cycles that fail
// them.
MatchCriteria estimate_criteria(std::span<BinnedRecording> recordings) {
  CycleMatcher matcher(compute_mean_cycle(recordings), 0);
  std::vector<double> errors;
  for (const BinnedRecording& recording : recordings) {
    for (const CycleSegment cycle : recording.cycles) {
      errors.push_back(1 - matcher.score_segment(recording, cycle));
    }
  }
  const double median_error = compute_quantile(errors, 0.5);
  const MatchCriteria criteria{
      .min_score = std::max(MatchCriteria{}.min_score, 0.95 - 6 * median_error),
      .length_penalty = 8 * median_error};
  for (BinnedRecording& recording : recordings) {
    std::erase_if(recording.cycles, [&](CycleSegment cycle) {
      return matcher.score_segment(recording, cycle) < criteria.min_score;
    });
  }
  return criteria;
}

// If the first recording starts during the periodic motion, shifts all cycles to its initial phase.
void shift_to_initial_phase(std::span<BinnedRecording> recordings) {
  if (recordings[0].cycles.empty()) {
    return;
  }
  const CycleSegment first = recordings[0].cycles.front();
  const double fraction = first.start / first.length();
  for (BinnedRecording& recording : recordings.first(fraction < 1.25 ? recordings.size() : 0)) {
    for (CycleSegment& cycle : recording.cycles) {
      const double shift = fraction * cycle.length();
      cycle = {cycle.start - shift, cycle.end - shift};
    }
  }
}

void segment_recordings(std::span<BinnedRecording> recordings, MatchCriteria criteria) {
  CycleMatcher matcher(compute_mean_cycle(recordings), criteria.length_penalty);
  for (const auto [index, recording] : std::views::enumerate(recordings)) {
    recording.cycles = select_cycles(recording, matcher, criteria.min_score);
    require(!recording.cycles.empty(), "recording {} holds no whole cycle{}", index,
            index > 0 ? " like those of recording 0" : "");
    for (int iteration = 0; iteration < 4; ++iteration) {
      refine_boundaries(recording, matcher);
    }
    remove_truncated_cycles(recording);
  }
}

Trajectory extract_cycle(const Trajectory& recording, double start, double end) {
  const auto times = as_span(recording.times);
  const Index first = std::ranges::lower_bound(times, start) - times.begin();
  const Index count = std::ranges::lower_bound(times, end) - times.begin() - first;
  Trajectory cycle{Vector(count + 2), Matrix::Constant(count + 2, recording.dimension(), NAN),
                   recording.names, recording.is_timed};
  cycle.times << start, recording.times.segment(first, count), end;
  cycle.values.middleRows(1, count) = recording.values.middleRows(first, count);
  return cycle;
}

std::vector<BinnedRecording> bin_recordings(std::span<const Trajectory> recordings,
                                            std::optional<double> rough_period,
                                            bool remove_glitches) {
  require(!recordings.empty(), "there are no recordings to find cycles in");
  std::vector<Trajectory> signals;
  std::vector<double> periods;
  Vector periodicity = Vector::Zero(recordings[0].dimension());
  for (const Trajectory& recording : recordings) {
    const std::string source_name = format_text("recording {}", signals.size());
    validate_demonstration(recording, source_name);
    require(recording.dimension() == periodicity.size(),
            "{} has {} dimensions, but recording 0 has {}", source_name, recording.dimension(),
            periodicity.size());
    const auto cleaned = apply_preprocessing({&recording, 1}, {.remove_glitches = remove_glitches});
    signals.push_back(standardize_recording(cleaned.demonstrations()[0]));
    const auto estimate = estimate_period(signals.back(), rough_period, source_name);
    require(recording.duration() >= 1.5 * estimate.period,
            "{} lasts {:.4g} s, too short to show a period of {:.4g} s", source_name,
            recording.duration(), estimate.period);
    periods.push_back(estimate.period);
    periodicity += estimate.periodicity;
  }
  const auto bin_signal = [&](const Trajectory& signal, double period) {
    return bin_recording(signal, period, periodicity);
  };
  return {std::from_range, std::views::zip_transform(bin_signal, signals, periods)};
}

}  // namespace

Cycles find_cycles(std::span<const Trajectory> recordings, std::optional<double> rough_period,
                   bool remove_glitches) {
  std::vector<BinnedRecording> binned = bin_recordings(recordings, rough_period, remove_glitches);
  binned[0].cycles = {select_initial_template(binned[0])};
  segment_recordings(binned, {});
  const MatchCriteria criteria = estimate_criteria(binned);
  shift_to_initial_phase(binned);
  segment_recordings(binned, criteria);

  Cycles result;
  for (const auto& [index, recording] : std::views::enumerate(recordings)) {
    const double bin_width = binned[index].bin_width;
    for (const auto [start, end] : binned[index].cycles) {
      result.cycles.push_back(extract_cycle(recording, recording.times[0] + start * bin_width,
                                            recording.times[0] + end * bin_width));
      result.recordings.push_back(index);
      result.period += result.cycles.back().duration();
    }
  }
  require(result.cycles.size() > 1 || rough_period,
          "nothing in recording 0 repeats clearly: only one whole cycle was found");
  result.period /= static_cast<double>(result.cycles.size());
  return result;
}

}  // namespace kinema
