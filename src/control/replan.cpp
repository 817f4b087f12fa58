#include "kinema/control/replan.hpp"

namespace kinema {

const char* describe(Replan status) noexcept {
  switch (status) {
    case Replan::accepted:
      return "it was accepted";
    case Replan::invalid:
      return "it has the wrong number of values, one that is NaN, infinite or out of range, or "
             "another "
             "level of a discrete column than the events give";
    case Replan::in_the_past:
      return "its time has passed";
    case Replan::beyond_the_end:
      return "its time is after the end of the motion or over 100 cycles ahead, or it is a goal "
             "for a cyclic motion";
    case Replan::too_close:
      return "it is too close to the current time, an event or a via-point to be met within the "
             "limits";
    case Replan::too_many:
      return "it would exceed the limit of 16 pending via-points or 64 obstacles";
    case Replan::mismatch:
      return "its columns, basis or phase differ from those of the current model";
    case Replan::collision:
      return "the path would enter an obstacle, and no detour within the limits was found";
    case Replan::outside_limits:
      break;
  }
  return "it is outside the limits, or the default bounds where there are none";
}

}  // namespace kinema
