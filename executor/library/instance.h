#pragma once

#include "executor/library/machine.h"

namespace sluice::support {

class Lock {
 public:
  explicit Lock(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  ~Lock() { pthread_mutex_unlock(&mutex_); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  pthread_mutex_t& mutex_;
};

// What a C caller creates: threads, an arena and the variables. Calls from several threads take
// turns. Their arguments have been checked.
class Instance {
 public:
  Instance(const Model& model, int threads) : model_(model), threads_(threads), pool_(threads) {}
  ~Instance() { delete machine_; }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // Opens the machine, and gives the variables their first values.
  Status Start();

  // Runs the largest variant that fits the rows that are left, until none is. A check that fails
  // gives its number.
  Status Call(const Function& function, int64_t batch, void* const* ports, int64_t& failed_check);

  // Runs one stage of a function with open sizes. The caller holds the mutex.
  Status RunStage(const Variant& variant, const int64_t* sizes, Array<void*> inputs,
                  Array<void*> results, int64_t& failed_check);

  const Model& model() const { return model_; }
  pthread_mutex_t& mutex() { return mutex_; }

  Status GetVariable(int64_t variable, void* to);
  Status SetVariable(int64_t variable, const void* from);

 private:
  // A variable, or what a variant precomputes from some. A version moves with each write.
  struct Value {
    char* address = nullptr;  // On the machine.
    int64_t version = 0;
  };
  // Rows [first, first + variant.batch) of a call.
  struct Chunk {
    const Function& function;
    const Variant& variant;
    void* const* ports;
    int64_t first;
    int64_t batch;
  };

  Status Run(const Chunk& chunk, int64_t& failed_check);
  // Adds the variant's variables to the buffers, and what it derives from them, which is made
  // again if they have changed.
  Status AddState(const Variant& variant);
  Status Execute(const Variant& variant, const int64_t* sizes, int64_t& failed_check);
  // Starts a run that has no open sizes.
  bool StartChunk();
  // The port's rows, as the variant takes them.
  void* Present(const Chunk& chunk, int64_t port);
  void CopyStaged(const Chunk& chunk, int64_t port);

  const Model& model_;
  int threads_;
  ThreadPool pool_;
  Machine* machine_ = nullptr;
  pthread_mutex_t mutex_ = {};
  Workspace workspace_;
  Block<Value> variables_;
  Block<Value> precomputed_;  // By variant.
};

}  // namespace sluice::support
