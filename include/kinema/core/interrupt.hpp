#pragma once

namespace kinema {

/// Lets a host program stop long work, as Python does on Ctrl-C. The hook is called about every
/// 50 ms on a thread that has called into Kinema, never on Kinema's own, and throws to stop the
/// call. Null removes it.
void set_interrupt_hook(void (*hook)());

/// Where long loops let the hook run. It takes some tens of nanoseconds.
void check_interrupt();

}  // namespace kinema
