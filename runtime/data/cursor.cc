#include "runtime/data/cursor.h"

#include "core/concurrency/interruption.h"

namespace sluice::data {

template <typename Body>
auto Cursor::OnBehalf(const Body& body) {
  Interruption::Check();
  try {
    return body();
  } catch (const Error& error) {
    const Diagnostic& first = error.diagnostics().front();
    if (node_ == nullptr || !first.subjects.empty() || Interruption::IsCauseOf(error)) throw;
    throw Error(Blame(*node_, first));
  }
}

bool Cursor::Next(Parts& element) {
  has_ended_ = has_ended_ || !OnBehalf([&] { return Produce(element); });
  if (!has_ended_) ++position_;
  return !has_ended_;
}

int64_t Cursor::SkipTo(int64_t target) {
  if (has_ended_ || target <= position_) return position_;
  OnBehalf([&] { Advance(target); });
  has_ended_ = position_ < target;
  return position_;
}

void Cursor::Advance(int64_t target) {
  for (Parts skipped; position_ < target && Next(skipped);) continue;
}

std::unique_ptr<Cursor> Stage::Open(uint64_t pass) const {
  std::unique_ptr<Cursor> cursor = make_cursor(pass);
  cursor->node_ = node;
  return cursor;
}

}  // namespace sluice::data
