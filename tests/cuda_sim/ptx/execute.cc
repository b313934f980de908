// The scheduler. Blocks run one at a time, and in each a warp runs until it ends or reaches a
// barrier. Both go from last to first.

#include <algorithm>

#include "tests/cuda_sim/fault.h"
#include "tests/cuda_sim/ptx/kernel.h"
#include "tests/cuda_sim/ptx/warp.h"

namespace cuda_sim::ptx {
namespace {

// Lanes of a warp that are at the same instruction.
struct Path {
  uint32_t pc;
  uint32_t lanes;
  bool waiting = false;
};

// Runs the path that is furthest behind, so that lanes that part meet again.
class WarpRunner {
 public:
  explicit WarpRunner(Block& block) : code_(block.kernel.code.data()) {
    warp_.block = &block;
    warp_.registers = block.kernel.registers;
    warp_.local.resize(block.kernel.local_bytes * kWarpSize);
    Scribble(warp_.local.data(), warp_.local.size());
    Broadcast(kBlockSizeSlot, block.launch.block);
    Broadcast(kGridSizeSlot, block.launch.grid);
    for (int lane = 0; lane < kWarpSize; ++lane) Lanes(kLaneSlot)[lane] = lane;
  }

  void Start(const Dim3& block_index, uint32_t first_thread, uint32_t threads) {
    const Dim3& size = warp_.block->launch.block;
    warp_.first_thread = first_thread;
    Broadcast(kBlockSlot, block_index);
    Dim3 at = {first_thread % size[0], first_thread / size[0] % size[1],
               first_thread / size[0] / size[1]};
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (Slot axis = 0; axis < 3; ++axis)
        Lanes(kThreadSlot + (axis * kSlotSize))[lane] = at[axis];
      for (int axis = 0; axis < 3 && ++at[axis] == size[axis]; ++axis) at[axis] = 0;
    }
    present_ =
        threads - first_thread >= kWarpSize ? kAllLanes : (1U << (threads - first_thread)) - 1;
    paths_ = {{0, present_}};
  }

  // The barrier at which the warp now waits, or null if it has ended.
  const Instruction* Run() {
    try {
      return RunToBarrier();
    } catch (const Fault& fault) {
      Fail(fault.code, "thread ", warp_.first_thread + warp_.lane, ", line ", current_->line, ": ",
           fault.what());
    }
  }

 private:
  uint32_t* Lanes(Slot slot) { return LanesOf<uint32_t>(warp_, slot); }

  void Broadcast(Slot slot, const Dim3& values) {
    for (Slot axis = 0; axis < 3; ++axis) {
      std::fill_n(Lanes(slot + (axis * kSlotSize)), kWarpSize, values[axis]);
    }
  }

  const Instruction* RunToBarrier() {
    while (true) {
      auto next = std::ranges::find(paths_, false, &Path::waiting);
      if (next == paths_.end()) break;
      Path path = *next;
      next = paths_.erase(next);
      Follow(path, next == paths_.end() ? ~0U : next->pc);
    }
    if (paths_.empty()) return nullptr;
    Path& path = paths_.front();
    current_ = &code_[path.pc];
    bool at_barrier = current_->control == Control::kBarrier;
    if (!at_barrier || path.lanes != present_) {
      warp_.lane = std::countr_zero(path.lanes);
      Fail(CUDA_ERROR_LAUNCH_FAILED, "not all threads reach this ",
           at_barrier ? "barrier" : "shuffle or vote", ": only lanes ", Hex{path.lanes},
           " of the warp do");
    }
    path = {path.pc + 1, path.lanes};
    return current_;
  }

  void Add(Path path) {
    if (!path.lanes) return;
    auto place = std::ranges::lower_bound(paths_, path.pc, {}, &Path::pc);
    if (place != paths_.end() && place->pc == path.pc) {
      *place = {path.pc, place->lanes | path.lanes};
    } else {
      paths_.insert(place, path);
    }
  }

  uint32_t Guarded(const Instruction& instruction, uint32_t lanes) {
    if (instruction.guard == kNoSlot) return lanes;
    const uint32_t* guard = Lanes(instruction.guard);
    uint32_t set = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) set |= guard[lane] ? 1U << lane : 0;
    return lanes & (instruction.guard_negated ? ~set : set);
  }

  bool AllMembersAreHere(const Instruction& instruction) {
    const uint32_t* members = Lanes(instruction.slots.back());
    uint32_t named = 0;
    ForEachLane(warp_.active, [&](int lane) {
      named |= members[lane];
      warp_.lane = lane;
      if (!(members[lane] >> lane & 1)) Fail(CUDA_ERROR_LAUNCH_FAILED, "its mask leaves it out");
    });
    return (named & present_ & ~warp_.active) == 0;
  }

  void BranchByTable(const Instruction& instruction) {
    const std::vector<uint32_t>& table = warp_.block->kernel.branch_tables[instruction.immediate];
    ForEachLane(warp_.active, [&](int lane) {
      uint32_t index = Lanes(instruction.slots[0])[lane];
      warp_.lane = lane;
      if (index >= table.size()) Fail(CUDA_ERROR_INVALID_PC, "there is no branch target ", index);
      Add({table[index], 1U << lane});
    });
  }

  // Goes on until the path branches, waits or catches up with the next one, at `limit`.
  void Follow(Path path, uint32_t limit) {
    for (; path.pc != limit; ++path.pc) {
      const Instruction& instruction = code_[path.pc];
      current_ = &instruction;
      uint32_t active = warp_.active = Guarded(instruction, path.lanes);
      if (!active) continue;
      if (instruction.control == Control::kNone ||
          (instruction.control == Control::kWarpWide && AllMembersAreHere(instruction))) {
        instruction.run(instruction, warp_);
        continue;
      }
      if (instruction.control == Control::kBranch) {
        Add({static_cast<uint32_t>(instruction.immediate), active});
      } else if (instruction.control == Control::kTable) {
        BranchByTable(instruction);
      } else if (instruction.control != Control::kExit) {
        Add({path.pc, active, true});
      }
      return Add({path.pc + 1, path.lanes & ~active});
    }
    Add(path);
  }

  const Instruction* code_;
  const Instruction* current_ = nullptr;
  Warp warp_;
  uint32_t present_ = 0;
  std::vector<Path> paths_;  // In order of `pc`.
};

// Goes on from launch to launch, so that histories need no clearing.
uint32_t next_stamp = 1;

class BlockRunner {
 public:
  BlockRunner(const Kernel& kernel, const Launch& launch, Memory& memory)
      : block_{kernel, launch, memory},
        threads_(launch.block[0] * launch.block[1] * launch.block[2]) {
    std::vector<uint64_t> sizes = kernel.shared_arrays;
    sizes[0] = launch.dynamic_shared_bytes;
    uint64_t words = 0;
    for (uint64_t size : sizes) words += WordsFor(size);
    shared_.resize(4 * words);
    history_.resize(words);
    words = 0;
    for (uint64_t size : sizes) {
      block_.shared.push_back({(block_.shared.size() + 1) * kSharedSpacing, size,
                               shared_.data() + (4 * words), history_.data() + words});
      words += WordsFor(size);
    }
    block_.stamps.launch = next_stamp;
  }

  void Run(const Dim3& index) {
    Scribble(shared_.data(), shared_.size());
    block_.stamps.block = next_stamp;
    StartPhase();
    // Warps that never wait all use one register file, which stays in the cache.
    size_t warps = (threads_ + kWarpSize - 1) / kWarpSize;
    const Instruction* barrier = nullptr;
    for (size_t i = 0; i < warps; ++i) {
      size_t runner = barrier ? i : 0;
      if (runner == runners_.size()) runners_.emplace_back(block_);
      runners_[runner].Start(index, (warps - 1 - i) * kWarpSize, threads_);
      barrier = Agree(i, barrier, runners_[runner].Run());
    }
    while (barrier) {
      StartPhase();
      for (size_t i = 0; i < warps; ++i) barrier = Agree(i, barrier, runners_[i].Run());
    }
  }

 private:
  static uint64_t WordsFor(uint64_t bytes) { return (bytes + 15) / 16 * 4; }

  // Every warp must stop where the first did.
  static const Instruction* Agree(size_t warp, const Instruction* first, const Instruction* mine) {
    if (warp > 0 && mine != first) {
      Fail(CUDA_ERROR_LAUNCH_FAILED, "line ", (first ? first : mine)->line,
           ": not all threads reach this barrier: some warps end, or wait at another");
    }
    return mine;
  }

  void StartPhase() {
    if (next_stamp + threads_ >= Stamps::kLimit) {
      block_.memory.ForgetHistory();
      std::ranges::fill(history_, 0);
      block_.stamps = {};
      next_stamp = 1;
    }
    block_.stamps.phase = next_stamp;
    next_stamp += threads_;
  }

  Block block_;
  uint32_t threads_;
  std::vector<std::byte> shared_;
  std::vector<uint32_t> history_;
  std::vector<WarpRunner> runners_;
};

}  // namespace

void Execute(const Kernel& kernel, const Launch& launch, Memory& memory) {
  BlockRunner runner(kernel, launch, memory);
  const Dim3& grid = launch.grid;
  for (uint64_t i = uint64_t{grid[0]} * grid[1] * grid[2]; i-- > 0;) {
    try {
      runner.Run({static_cast<uint32_t>(i % grid[0]), static_cast<uint32_t>(i / grid[0] % grid[1]),
                  static_cast<uint32_t>(i / grid[0] / grid[1])});
    } catch (const Fault& fault) {
      Fail(fault.code, "block ", i, ", ", fault.what());
    }
  }
}

}  // namespace cuda_sim::ptx
