#include "runtime/session/variable_store.h"

#include "core/concurrency/interruption.h"

namespace sluice {

Tensor VariableState::Get() {
  const std::shared_lock lock(mutex_);
  return Copy();
}

Tensor VariableState::Copy() const {
  Tensor copy = Tensor::Uninitialized(value_.dtype(), value_.dims());
  std::ranges::copy(bytes(), copy.mutable_bytes().begin());
  return copy;
}

Tensor VariableState::Share() const {
  if (is_host_stale_) Download();
  return value_;
}

void VariableState::Unshare() {
  {
    const std::shared_lock lock(mutex_);
    if (!value_.is_shared()) return;
  }
  const std::scoped_lock lock(mutex_);
  value_.mutable_bytes();
}

void* VariableState::Address(bool will_write) {
  return will_write ? value_.mutable_bytes().data() : const_cast<std::byte*>(value_.bytes().data());
}

void VariableState::Set(Tensor value) {
  value.mutable_bytes();
  const std::scoped_lock lock(mutex_);
  Replace(std::move(value));
  has_value_ = true;
}

void VariableState::Initialize(Tensor value) {
  if (has_value()) return;
  // Its random numbers have been drawn, and another try would draw others.
  const Interruption none = Interruption::Suspend();
  const std::scoped_lock lock(mutex_);
  if (has_value()) return;
  Replace(std::move(value));
  has_value_ = true;
}

void VariableState::Allocate(const TensorType& type) {
  if (version_ != 0) return;
  const std::scoped_lock lock(mutex_);
  if (version_ == 0) Replace(Tensor::Zeros(type.dtype, type.shape.sizes()));
}

void VariableState::Replace(Tensor value) {
  value_ = std::move(value);
  is_host_stale_ = false;
  is_gpu_stale_ = true;
  ++version_;
}

void VariableState::Overwrite(std::span<const std::byte> bytes) {
  std::ranges::copy(bytes, value_.mutable_bytes().begin());
  is_host_stale_ = false;
  is_gpu_stale_ = true;
}

void VariableState::Overwrite(const Tensor& value, const GpuExecutor* gpu) {
  const DeviceMemory* memory = value.device_memory();
  if (gpu == nullptr || memory == nullptr || memory->gpu() != gpu->number() || !on_gpu_)
    return Overwrite(value.bytes());
  on_gpu_->CopyFrom(*memory, std::ssize(value_.bytes()));
  is_host_stale_ = true;
  is_gpu_stale_ = false;
}

Tensor VariableState::CopyOn(const GpuExecutor& gpu) {
  const std::shared_ptr<const void> unowned(std::shared_ptr<void>(),
                                            AddressOn(gpu, /*will_write=*/false));
  const std::scoped_lock lock(copying_);
  return gpu.ToDevice(gpu.Borrow(unowned, {value_.dtype(), value_.dims()}));
}

void* VariableState::AddressOn(const GpuExecutor& gpu, bool will_write) {
  const std::scoped_lock lock(copying_);
  if (!on_gpu_) on_gpu_ = gpu.Allocate(std::ssize(value_.bytes()));
  if (is_gpu_stale_) on_gpu_->Upload(value_.bytes());
  is_gpu_stale_ = false;
  if (will_write) is_host_stale_ = true;
  return on_gpu_->address().get();
}

void VariableState::Download() const {
  const std::scoped_lock lock(copying_);
  if (is_host_stale_) on_gpu_.value().Download(value_.mutable_bytes());
  is_host_stale_ = false;
}

VariableState& VariableStore::StateOf(const Node& variable) {
  const std::scoped_lock lock(mutex_);
  return states_[&variable];
}

std::string VariableStore::FailureOf(const Node& variable) {
  const std::scoped_lock lock(mutex_);
  const auto entry = failures_.find(&variable);
  return entry != failures_.end() ? entry->second : "";
}

void VariableStore::NoteFailure(const Node& variable, std::string why) {
  const std::scoped_lock lock(mutex_);
  failures_[&variable] = std::move(why);
}

VariableLocks::VariableLocks(std::span<VariableState* const> states,
                             std::span<const Program::Variable> uses)
    : states_(states), uses_(uses) {
  size_t held = 0;
  try {
    for (; held < states_.size(); ++held)
      uses_[held].is_written ? states_[held]->mutex_.lock() : states_[held]->mutex_.lock_shared();
  } catch (...) {
    Release(held);
    throw;
  }
}

VariableLocks::~VariableLocks() {
  for (size_t i = 0; i < states_.size(); ++i) {
    if (uses_[i].is_written) ++states_[i]->version_;
  }
  Release(states_.size());
}

void VariableLocks::Release(size_t count) const {
  for (size_t i = 0; i < count; ++i)
    uses_[i].is_written ? states_[i]->mutex_.unlock() : states_[i]->mutex_.unlock_shared();
}

}  // namespace sluice
