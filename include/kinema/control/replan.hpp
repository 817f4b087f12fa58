#pragma once

namespace kinema {

/// The status of a request to a player. Any value but `accepted` leaves the plan unchanged.
enum class Replan {
  accepted,
  invalid,
  in_the_past,
  beyond_the_end,
  too_close,
  too_many,
  mismatch,
  outside_limits,
  collision
};

/// The cause of the status, as a clause about the request.
const char* describe(Replan status) noexcept;

}  // namespace kinema
