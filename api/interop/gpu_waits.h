// A session's streams never wait for those of other libraries, so the host waits for them when
// memory changes hands.

#pragma once

namespace sluice::interop {

// Returns when all that the GPU's legacy default stream was given has ended. Throws `Error`.
void AwaitDefaultStream(int gpu);

// The same for all its streams. A GPU that has failed runs nothing more, so that is no error.
void AwaitAllStreams(int gpu) noexcept;

}  // namespace sluice::interop
