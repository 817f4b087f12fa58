#include "kinema/preprocessing/event_mismatches.hpp"

#include <ranges>
#include <set>
#include <string>

namespace kinema {

EventOptions declare_event_columns(const EventTimeline& timeline) {
  EventOptions options;
  std::set<Index> grippers(std::from_range,
                           timeline.events | std::views::transform(&Event::column));
  for (const DiscreteColumn& discrete : timeline.discrete_columns) {
    options.discrete.push_back(std::to_string(discrete.column));
    grippers.erase(discrete.column);
  }
  for (const Index column : grippers) {
    options.grippers.push_back(std::to_string(column));
  }
  for (std::vector<std::string>* columns : {&options.discrete, &options.grippers}) {
    if (columns->empty()) {
      columns->emplace_back("none");
    }
  }
  return options;
}

std::vector<Index> find_event_mismatches(std::span<const Trajectory> recordings,
                                         const EventTimeline& timeline) {
  if (timeline.events.empty() && timeline.discrete_columns.empty()) {
    return {};
  }
  return find_events(recordings, declare_event_columns(timeline)).mismatches;
}

}  // namespace kinema
