// Links two libraries into caller.c, for this architecture and, under QEMU, for the other.

#include "tests/compiler/aot/c_program_test.h"

namespace sluice {
namespace {

using testing::HasSubstr;

struct Architecture {
  std::string name;
  std::string cpu;        // It has optional instructions, which QEMU's "max" has too,
  std::string older_cpu;  // and this one of QEMU's lacks.
  std::string lacking;
};
const Architecture kX86 = {"x86_64", "x86-64-v3", "Nehalem", "avx2"};
const Architecture kArm = {"aarch64", "neoverse-n1", "cortex-a53", "fullfp16"};
#ifdef __x86_64__
const Architecture& kThis = kX86;
const Architecture& kOther = kArm;
#else
const Architecture& kThis = kArm;
const Architecture& kOther = kX86;
#endif

TEST_F(CProgramTest, AnObjectAndAnArchiveLinkTogetherAndExportOnlyTheirOwnNames) {
  Compile(kThis.name, "counter.o", "libnetwork.a");
  ExpectRightOutput(Shell(std::string("gcc") + kStrictC +
                          "counter.o libnetwork.a -lm -pthread -nodefaultlibs -lc && ./caller"));
  EXPECT_EQ(
      Shell("nm --defined-only --extern-only --just-symbols libnetwork.a"),
      "network_create\nnetwork_destroy\nnetwork_last_error\nnetwork_run\nnetwork_sluice_call\n");
  Shell("g++ -fsyntax-only -Wall -Werror -xc++ counter.h network.h");
  EXPECT_THAT(folder.Read("network.h"), HasSubstr("images  f32[batch, 12, 12, 3]"));
}

TEST_F(CProgramTest, SharedLibrariesRunOnEitherArchitectureOrSayWhatTheProcessorLacks) {
  for (const Architecture* target : {&kThis, &kOther}) {
    const std::string triple = target->name + "-linux-gnu";
    Compile(target->cpu, "libcounter.so", "libnetwork.so");
    Shell("clang-22 -fuse-ld=lld --target=" + triple + kStrictC +
          "-L. -lcounter -lnetwork -Wl,-rpath,.");
    const std::string qemu =
        "qemu-" + target->name + (target == &kOther ? " -L /usr/" + triple : "");
    ExpectRightOutput(Shell(qemu + " -cpu max ./caller"));
    const std::string refusal = Shell(qemu + " -cpu " + target->older_cpu + " ./caller", false);
    EXPECT_THAT(refusal, HasSubstr("error[unsupported-cpu]"));
    EXPECT_THAT(refusal, HasSubstr(target->lacking));
  }
}

}  // namespace
}  // namespace sluice
