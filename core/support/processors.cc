#include "core/support/processors.h"

#include "core/support/memory.h"

namespace sluice {
namespace {

// NOLINTBEGIN(*-avoid-c-arrays): there is no standard library here.
constexpr int kMaxText = 2048;

int InAffinityMask() {
  cpu_set_t allowed = {};
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return static_cast<int>(support::Max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1));
  int count = 0;
  for (size_t i = 0; i < sizeof(allowed); ++i)
    count += __builtin_popcount(reinterpret_cast<const uint8_t*>(&allowed)[i]);
  return count;
}

// Empty if there is no such file.
void ReadText(const char* folder, const char* name, char (&text)[kMaxText]) {
  text[0] = 0;
  char path[kMaxText];
  if (snprintf(path, kMaxText, "%s/%s", folder, name) >= kMaxText) return;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  text[support::Max<int64_t>(read(file, text, kMaxText - 1), 0)] = 0;
  close(file);
}

// Version 2 has both times in one file, and "max" for no quota. Version 1 has -1 for none.
int QuotaIn(const char* folder) {
  char text[kMaxText];
  char* rest = nullptr;
  ReadText(folder, "cpu.max", text);
  if (text[0] == 0) ReadText(folder, "cpu.cfs_quota_us", text);
  const auto quota = static_cast<int64_t>(strtod(text, &rest));
  if (quota <= 0) return 0;
  auto period = static_cast<int64_t>(strtod(rest, nullptr));
  if (period == 0) {
    ReadText(folder, "cpu.cfs_period_us", text);
    period = static_cast<int64_t>(strtod(text, nullptr));
  }
  return period > 0
             ? static_cast<int>(support::Min<int64_t>((quota + period - 1) / period, INT32_MAX))
             : 0;
}

int Least(int a, int b) { return a == 0 || b == 0 ? a + b : support::Min(a, b); }

// A container sees its own group at the mount point, whatever the group is called outside.
int QuotaAlong(const char* root, const char* controllers, const char* group) {
  char folder[kMaxText];
  const int mount = snprintf(folder, kMaxText, "%s/sys/fs/cgroup/%s", root, controllers);
  int end = snprintf(folder, kMaxText, "%s/sys/fs/cgroup/%s%s", root, controllers, group);
  if (end >= kMaxText) return 0;
  int least = 0;
  for (; end >= mount; --end) {
    if (folder[end] != '/' && folder[end] != 0) continue;
    folder[end] = 0;
    least = Least(least, QuotaIn(folder));
  }
  return least;
}

// Ends the text at the next `mark`, and gives what follows that.
char* CutAt(char* text, char mark) {
  while (*text != 0 && *text != mark) ++text;
  if (*text != 0) *text++ = 0;
  return text;
}

}  // namespace

int ProcessorQuota(const char* root) {
  char groups[kMaxText];
  ReadText(root, "proc/self/cgroup", groups);
  int least = 0;
  // Each line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2.
  for (char* line = groups; *line != 0;) {
    char* const next = CutAt(line, '\n');
    char* const controllers = CutAt(line, ':');
    const char* group = CutAt(controllers, ':');
    least = Least(least, QuotaAlong(root, controllers, group));
    line = next;
  }
  return least;
}
// NOLINTEND(*-avoid-c-arrays)

int AvailableProcessors() { return Least(InAffinityMask(), ProcessorQuota()); }

}  // namespace sluice
