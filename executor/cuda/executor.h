#pragma once

#include <list>
#include <memory>
#include <span>
#include <vector>

#include "executor/cuda/layout.h"
#include "executor/cuda/listener.h"
#include "executor/cuda/transfers.h"

namespace sluice::cuda {

// A schedule that is ready to run. Safe to use from several threads.
class Executable {
 public:
  // The constants must outlive it. So many threads have the driver compile the kernels.
  Executable(std::shared_ptr<Workplace> place, Schedule schedule, std::span<const Bytes> constants,
             int threads);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Plans the libraries' calls, and makes room for a run. `sizes` is the run's table, if the
  // schedule has open amounts.
  void Reserve(std::span<const int64_t> sizes = {});
  // Only plans the calls, so that a library that is missing shows at once. There are no open
  // amounts.
  void PlanCalls();
  // There is an address for each of the schedule's ports. One that is fed or fetched may be the
  // host's or the device's. All is done when it returns or throws.
  void Run(std::span<void* const> ports, std::span<const int64_t> sizes, Listener& listener);

 private:
  class Runner;

  void LoadModules(int threads);
  void LoadConstants(std::span<const Bytes> constants);
  Layout& LayoutFor(std::span<const int64_t> sizes);
  Layout& MakeRoomFor(std::span<const int64_t> sizes);

  std::shared_ptr<Workplace> place_;
  Schedule schedule_;
  Survey survey_{schedule_};
  std::vector<std::shared_ptr<const Module>> modules_;
  std::vector<std::shared_ptr<const Memory>> constants_;
  std::vector<Address> constant_addresses_;
  std::list<Layout> layouts_;  // The latest first.

  // These are of one run. They are kept, so that a warm one allocates nothing.
  Transfers transfers_{schedule_, *place_};
  std::vector<Address> buffers_;
  std::vector<const Layout::BatchState*> unsettled_;
};

}  // namespace sluice::cuda
