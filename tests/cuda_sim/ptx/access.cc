// Loads, stores and atomics, and the checks on each.

#include <algorithm>
#include <cstring>

#include "tests/cuda_sim/fault.h"
#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

// An entry of a region's history is a thread's stamp, whether it wrote, and which of the four
// bytes it touched.
constexpr int kStampShift = 5;
constexpr uint32_t kWrote = 16;
constexpr uint32_t kAllBytes = 15;

// Finds the memory of each lane's access in one instruction.
template <bool Writes>
class Accessor {
 public:
  Accessor(const Instruction& instruction, Warp& warp, uint32_t size)
      : instruction_(instruction),
        warp_(warp),
        block_(*warp.block),
        addresses_(LanesOf<uint64_t>(warp, instruction.slots.back())),
        size_(size),
        stamps_(block_.stamps),
        find_races_(block_.launch.find_races && !instruction.may_race) {}

  // `value` is what is about to be stored.
  [[gnu::always_inline]] std::byte* Locate(int lane, const void* value = nullptr) {
    uint64_t address = addresses_[lane] + instruction_.immediate;
    if ((address & (size_ - 1)) || !region_.Holds(address, size_)) [[unlikely]] {
      FindRegion(lane, address);
    }
    uint64_t offset = address - region_.address;
    std::byte* data = region_.data + offset + (lane * lane_stride_);
    block_.memory.Note(address, size_, Writes);
    if (region_.history) Record(lane, offset, data, value);
    return data;
  }

 private:
  static constexpr std::string_view kWhat = Writes ? "a store" : "a load";

  [[gnu::noinline]] void FindRegion(int lane, uint64_t address) {
    warp_.lane = lane;
    Space space = instruction_.space;
    uint64_t window = 0;
    if (space == Space::kGeneric) {
      window = address >> 48 << 48;
      space = window == kSharedWindow ? Space::kShared : Space::kGlobal;
      if (window == kLocalWindow) space = Space::kLocal;
    }
    lane_stride_ = 0;
    shared_ = space == Space::kShared;
    if (shared_) {
      uint64_t index = ((address - window + (kSharedSpacing / 2)) / kSharedSpacing) - 1;
      region_ = index < block_.shared.size() ? block_.shared[index] : Region{};
      region_.address += window;
    } else if (space == Space::kLocal) {
      lane_stride_ = block_.kernel.local_bytes;
      region_ = {window, lane_stride_, warp_.local.data()};
    } else {
      region_ = static_cast<const Region&>(block_.memory.Holding(address, size_, kWhat));
    }
    if (!region_.Holds(address, size_)) {
      Fail(CUDA_ERROR_ILLEGAL_ADDRESS, kWhat, " is out of bounds: ", size_, " bytes at offset ",
           static_cast<int64_t>(address - region_.address),
           shared_ ? " of a shared array of " : " of a local frame of ", region_.size);
    }
    if (address % size_) {
      Fail(CUDA_ERROR_MISALIGNED_ADDRESS, kWhat, " of ", size_, " bytes is misaligned, at offset ",
           address - region_.address);
    }
    if (!find_races_) region_.history = nullptr;
  }

  [[gnu::always_inline]] void Record(int lane, uint64_t offset, const std::byte* data,
                                     const void* value) {
    // Where a warp's lanes synchronise among themselves, they count as one thread.
    uint32_t stamp =
        stamps_.phase + warp_.first_thread + (block_.kernel.synchronizes_warps ? 0 : lane);
    uint32_t bytes = size_ < 4 ? ((1U << size_) - 1) << offset % 4 : kAllBytes;
    uint32_t mine = stamp << kStampShift | (Writes ? kWrote : 0) | bytes;
    uint32_t* entry = region_.history + (offset / 4);
    uint32_t oldest = shared_ ? stamps_.phase : stamps_.launch;
    for (uint32_t* end = entry + ((size_ + 3) / 4); entry != end; ++entry) {
      uint32_t other = *entry >> kStampShift;
      if (other < oldest) {
        *entry = mine;
        continue;
      }
      bool wrote = (*entry & kWrote) != 0;
      bool concurrent = other != stamp && (other >= stamps_.phase || other < stamps_.block);
      if ((*entry & bytes) && (Writes || wrote) && (concurrent || instruction_.noncoherent)) {
        // Threads may all store the same value, as to a flag.
        if (!Writes || !wrote || std::memcmp(data, value, size_) != 0) Race(lane, offset, *entry);
      }
      if (other == stamp && wrote == Writes) {
        *entry |= bytes;
      } else if (Writes || (!concurrent && other != stamp)) {
        *entry = mine;
      }
    }
  }

  [[noreturn, gnu::noinline]] void Race(int lane, uint64_t offset, uint32_t entry) const {
    warp_.lane = lane;
    uint32_t other = entry >> kStampShift;
    std::string who = "another block";
    if (other >= stamps_.block) who = "this block";
    if (other >= stamps_.phase) who = Join("thread ", other - stamps_.phase);
    const char* why = other >= stamps_.phase ? ", with no barrier between" : "";
    Fail(CUDA_ERROR_LAUNCH_FAILED, "a race in ", shared_ ? "shared" : "global",
         " memory: ", instruction_.noncoherent ? "a non-coherent load" : kWhat, " at offset ",
         offset, " of what ", who, entry & kWrote ? " wrote" : " read",
         instruction_.noncoherent ? " in this launch" : why);
  }

  const Instruction& instruction_;
  Warp& warp_;
  Block& block_;
  const uint64_t* addresses_;
  uint32_t size_;
  Stamps stamps_;
  bool find_races_;
  Region region_;  // That of the last lane, which is likely the next one's too.
  uint64_t lane_stride_ = 0;
  bool shared_ = false;
};

// `R` is the type of the registers, which may be wider than what is in memory.
template <typename T, typename R>
void Load(const Instruction& instruction, Warp& warp) {
  int count = instruction.count;
  Accessor<false> accessor(instruction, warp, count * sizeof(T));
  ForEachLane(warp.active, [&](int lane) {
    const auto* values = reinterpret_cast<const T*>(accessor.Locate(lane));
    for (int i = 0; i < count; ++i)
      LanesOf<R>(warp, instruction.slots[i])[lane] = int64_t(values[i]);
  });
}

template <typename T, typename R>
void LoadParameter(const Instruction& instruction, Warp& warp) {
  const std::vector<std::byte>& parameters = warp.block->launch.parameters;
  ForEachLane(warp.active, [&](int lane) {
    uint64_t offset =
        LanesOf<uint64_t>(warp, instruction.slots.back())[lane] + instruction.immediate;
    if (!Region{0, parameters.size()}.Holds(offset, instruction.count * sizeof(T))) {
      Fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a load is out of bounds of the parameters");
    }
    for (size_t i = 0; i < instruction.count; ++i)
      LanesOf<R>(warp, instruction.slots[i])[lane] =
          int64_t(reinterpret_cast<const T*>(&parameters[offset])[i]);
  });
}

template <typename T, typename R>
void Store(const Instruction& instruction, Warp& warp) {
  int count = instruction.count;
  Accessor<true> accessor(instruction, warp, count * sizeof(T));
  ForEachLane(warp.active, [&](int lane) {
    std::array<T, 4> values{};
    for (int i = 0; i < count; ++i) values[i] = LanesOf<R>(warp, instruction.slots[i])[lane];
    auto* data = reinterpret_cast<T*>(accessor.Locate(lane, values.data()));
    for (int i = 0; i < 4; ++i) {
      if (i < count) data[i] = values[i];
    }
  });
}

template <typename T, typename R>
Handler HandlerFor(bool loads, Space space) {
  if (!loads) return Store<std::make_unsigned_t<T>, R>;
  return space == Space::kParam ? LoadParameter<T, R> : Load<T, R>;
}

// One lane at a time: `inner` computes slot 0 from the old value in slot 1 and the operands.
template <typename T>
void Atomic(const Instruction& instruction, Warp& warp) {
  Accessor<true> accessor(instruction, warp, sizeof(T));
  uint32_t active = warp.active;
  ForEachLane(active, [&](int lane) {
    auto* value = reinterpret_cast<T*>(accessor.Locate(lane));
    LanesOf<T>(warp, instruction.slots[1])[lane] = *value;
    warp.active = 1U << lane;
    instruction.inner(instruction, warp);
    *value = LanesOf<T>(warp, instruction.slots[0])[lane];
  });
  warp.active = active;
}

Operation AtomicUpdate(Decoder& decoder, Type type) {
  if (type.kind == 'f') {
    decoder.Take("noftz");
    if (!decoder.Take("add") || type.pair) return {};
    return WithFloat(type,
                     []<typename T>(T) { return Lanewise([](T a, T b) -> T { return a + b; }); });
  }
  return WithInteger(type, [&]<typename T>(T) {
    using W = Stored<T>;
    if (decoder.Take("add")) return Lanewise([](W a, W b) { return a + b; });
    if (decoder.Take("min")) return Lanewise([](T a, T b) { return std::min(a, b); });
    if (decoder.Take("max")) return Lanewise([](T a, T b) { return std::max(a, b); });
    if (decoder.Take("and")) return Lanewise([](W a, W b) { return a & b; });
    if (decoder.Take("or")) return Lanewise([](W a, W b) { return a | b; });
    if (decoder.Take("xor")) return Lanewise([](W a, W b) { return a ^ b; });
    if (decoder.Take("exch")) return Lanewise([](W, W b) { return b; });
    if (decoder.Take("cas")) return Lanewise([](T a, T b, T c) { return a == b ? c : a; });
    return Operation{};
  });
}

// Whether the access is one that other threads may make at the same time.
bool TakeOrdering(Decoder& decoder) {
  decoder.TakeOneOf({"cta", "gpu", "sys", "gl"});
  return decoder.TakeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}) >= 0;
}

struct Address {
  Address(Decoder& decoder, const Operand& operand)
      : space(decoder.TakeSpace()), offset(operand.value) {
    auto [found, variable_space] = decoder.Base(operand);
    base = found.wide ? found
                      : decoder.Apply(Lanewise([](uint32_t a) { return uint64_t{a}; }), {found});

    space = variable_space.value_or(space);
  }

  void Set(Instruction& instruction) const {
    instruction.space = space;
    instruction.slots.back() = base.slot;
    instruction.immediate = offset;
  }

  Space space;
  Register base;
  int64_t offset;
};

void DecodeLoadOrStore(Decoder& decoder, bool loads) {
  Type type = decoder.TakeType();
  if (type.pair) type = {'b', 32};
  size_t count = 1 << (decoder.TakeOneOf({"v2", "v4"}) + 1);
  const Operand& data = decoder.Operands(2)[loads ? 0 : 1];
  std::span<const Operand> values = data.list.empty() ? std::span(&data, 1) : data.list;
  if (values.size() != count || count * type.bits > 128)
    decoder.Reject("has the wrong vector size");
  Address address(decoder, decoder.operands()[loads ? 1 : 0]);
  if (address.space == Space::kParam && !loads) decoder.Reject("writes a kernel's parameter");

  std::vector<Register> registers;
  bool wide = type.bits == 64;
  for (const Operand& value : values) {
    registers.push_back(loads ? decoder.Destination(value, wide) : decoder.Value(value, wide));
    if (registers.size() == 1) wide |= registers[0].wide;
    if (registers.back().wide != wide) decoder.Reject("has a register of the wrong size");
  }
  Instruction& instruction = decoder.Emit(WithAnyInteger(type, [&]<typename T>(T) {
    return (wide ? HandlerFor<T, uint64_t> : HandlerFor<T, uint32_t>)(loads, address.space);
  }));
  address.Set(instruction);
  for (size_t i = 0; i < count; ++i) instruction.slots[i] = registers[i].slot;
  instruction.count = count;
  instruction.may_race = TakeOrdering(decoder);
  instruction.noncoherent = loads && decoder.Take("nc");
  decoder.TakeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
}

void DecodeAtomic(Decoder& decoder, bool returns) {
  Type type = decoder.TakeType();
  Operation update = AtomicUpdate(decoder, type);
  if (!update.run) decoder.Reject();
  TakeOrdering(decoder);
  bool wide = type.bits == 64;
  size_t results = returns ? 1 : 0;
  std::span<const Operand> operands = decoder.Operands(update.arity + results).subspan(results);
  Address address(decoder, operands[0]);
  std::vector<Register> values = {decoder.Temporary(wide)};
  for (const Operand& operand : operands.subspan(1)) values.push_back(decoder.Value(operand, wide));
  decoder.Apply(update, decoder.Temporary(wide), values);
  Instruction& instruction = decoder.kernel().code.back();
  address.Set(instruction);
  instruction.may_race = true;
  instruction.inner = std::exchange(
      instruction.run,
      WithInteger({'u', type.bits}, []<typename T>(T) { return Handler{Atomic<T>}; }));
  if (returns) {
    decoder.Apply(Move(wide), decoder.Destination(decoder.operands()[0], wide), {values[0]});
  }
}

}  // namespace

bool DecodeAccess(Decoder& decoder) {
  std::string_view opcode = decoder.opcode();
  if (opcode == "ld" || opcode == "ldu" || opcode == "st") {
    DecodeLoadOrStore(decoder, opcode != "st");
  } else if (opcode == "atom" || opcode == "red") {
    DecodeAtomic(decoder, opcode == "atom");
  } else if (opcode == "fence" || opcode == "membar") {
    // Every access here is seen by all threads at once.
    TakeOrdering(decoder);
  } else if (opcode == "griddepcontrol") {
    // The kernels before this one have ended.
    decoder.TakeOneOf({"wait", "launch_dependents"});
  } else {
    return false;
  }
  return true;
}

}  // namespace cuda_sim::ptx
