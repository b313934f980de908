#pragma once

#include "compiler/aot/support/tables.h"
#include "core/support/memory.h"
#include "core/support/thread_pool.h"

namespace sluice::support {

// Puts that into this thread's error.
Status OutOfMemory();

// What a C caller creates: threads, an arena and the variables. Calls from several threads take
// turns. Their arguments have been checked.
class Instance {
 public:
  Instance(const Model& model, int threads) : model_(model), pool_(threads) {}
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // False if there is no room.
  bool Allocate();

  // Runs the largest plan that fits the rows that are left, until none is. A check that fails gives
  // its number.
  Status Call(const Function& function, int64_t batch, void* const* ports, int64_t& failed_check);

  void GetVariable(int64_t variable, void* to);
  void SetVariable(int64_t variable, const void* from);

 private:
  // A variable, or what a plan derives from some. A version moves with each write.
  struct Value {
    Block<char> bytes;
    int64_t version = 0;
  };
  // Rows [first, first + plan.batch) of a call.
  struct Chunk {
    const Function& function;
    const Plan& plan;
    void* const* ports;
    int64_t first;
    int64_t batch;
  };

  Status Run(const Chunk& chunk);
  // The port's rows, as the plan takes them.
  void* Present(const Chunk& chunk, int64_t port);
  void CopyStaged(const Chunk& chunk, int64_t port);
  // `buffers` are in place, apart from the constants.
  Status Execute(const Code& code, int64_t buffers);

  const Model& model_;
  ThreadPool pool_;
  pthread_mutex_t mutex_ = {};
  Block<char> arena_;
  Block<void*> buffers_;
  Block<Tape> tapes_;
  Block<Value> variables_;
  Block<Value> derived_;  // By plan.
  const Code* running_ = nullptr;
  int64_t failed_check_ = -1;
};

}  // namespace sluice::support
