#pragma once

#include "core/support/thread_pool.h"
#include "executor/library/tables.h"

namespace sluice::support {

// Where an instance keeps its variables and runs its code: the processor, or a GPU. A method that
// fails has put the reason into this thread's error.
class Machine {
 public:
  Machine() = default;
  virtual ~Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // There may be no C++ library. The first gives null if there is no room.
  static void* operator new(size_t bytes) noexcept { return Allocate(bytes); }
  static void operator delete(void* memory) { free(memory); }

  // Memory for a variable, or for what a variant precomputes. It lasts as long as the machine, and
  // only the machine may follow the address.
  virtual Status Reserve(int64_t bytes, char*& address) = 0;
  // Null stands for zeros.
  virtual Status Write(char* to, const void* from, int64_t bytes) = 0;
  virtual Status Read(void* to, const char* from, int64_t bytes) = 0;

  // The workspace has the code's buffers but for its constants, which this may add. A check that
  // fails gives its number. `sizes` is null unless the code has open ones.
  virtual Status Execute(const Code& code, Workspace& workspace, const int64_t* sizes,
                         int64_t& failed_check) = 0;
};

// These put the reason into this thread's error.
Status OutOfMemory();
Status ReportFailure(const Report& check, void* const* buffers, const int64_t* sizes,
                     int64_t& failed_check);

// A line that is lost does not fail the run.
void PrintLine(const Report& line, void* const* buffers, const int64_t* sizes);

int64_t CountVariants(const Model& model);

}  // namespace sluice::support
