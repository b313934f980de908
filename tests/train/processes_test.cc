// Training in processes of its own, which are killed, interrupted, and started by `mpirun`.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <random>

#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::HasSubstr;

// Everything stays on this machine, in shared memory. Open MPI leaks from its plug-ins.
const std::string kTwoRanks =
    "mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none --mca plm isolated "
    "--mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none "
    "--mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 -x LSAN_OPTIONS=detect_leaks=0 ";

class Process {
 public:
  // The shell gives its number, and then becomes the command.
  explicit Process(const std::string& command)
      // NOLINTNEXTLINE(bugprone-command-processor)
      : pipe_(popen(("echo $$; exec env --default-signal " + command + " 2>&1").c_str(), "r")),
        id_(std::stoi(ReadLine().value())) {}

  bool ReadUntilStep(int64_t step) {
    while (const std::optional<std::string> line = ReadLine()) {
      if (line->starts_with("at ") && std::stoll(line->substr(3)) >= step) return true;
    }
    return false;
  }

  void Send(int signal) const { kill(id_, signal); }

  // As a shell gives it.
  int Wait() {
    while (ReadLine()) {
    }
    const int status = pclose(pipe_);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

  const std::string& output() const { return output_; }

 private:
  std::optional<std::string> ReadLine() {
    std::array<char, 1024> line = {};
    if (std::fgets(line.data(), line.size(), pipe_) == nullptr) return std::nullopt;
    output_ += line.data();
    return line.data();
  }

  std::string output_;
  FILE* pipe_;
  pid_t id_;
};

class ProcessesTest : public testing::Test {
 public:
  // So that a restart compiles nothing.
  ProcessesTest() { setenv("SLUICE_CACHE_DIR", (testing::TempDir() + "kernels").c_str(), 1); }

  std::string Trainer(const std::string& model, int64_t steps,
                      const std::string& event = "") const {
    return absl::StrFormat("tests/train/trainer '%s' %d %s", (folder / model).string(), steps,
                           event);
  }

  static std::string Succeed(const std::string& command) {
    Process process(command);
    EXPECT_EQ(process.Wait(), 0) << process.output();
    return process.output();
  }

  void ExpectSameCheckpoint(const std::string& a, const std::string& b, int64_t step) const {
    const std::string name = absl::StrFormat("/checkpoint-%08d.safetensors", step);
    EXPECT_FALSE(folder.Read(a + name).empty());
    EXPECT_TRUE(folder.Read(a + name) == folder.Read(b + name));
  }

  ScratchFolder folder;
};

TEST_F(ProcessesTest, KilledTwentyTimesItEndsWithTheBitsOfAnUnbrokenRun) {
  constexpr int64_t kSteps = 305;
  Succeed(Trainer("unbroken", kSteps));
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  for (int64_t kill = 0; kill < 20; ++kill) {
    // It runs on until the signal arrives, so that may be in a step, a save or an evaluation.
    Process process(Trainer("killed", kSteps, "pause " + std::to_string((kill + 1) * 15)));
    ASSERT_TRUE(process.ReadUntilStep((kill * 15) + 1 + (random() % 12))) << process.output();
    usleep(random() % 2000);
    process.Send(SIGKILL);
    ASSERT_EQ(process.Wait(), 128 + SIGKILL);
    EXPECT_THAT(process.output(), testing::Not(HasSubstr("warning")));
  }
  EXPECT_THAT(Succeed(Trainer("killed", kSteps)), HasSubstr("resuming from"));
  ExpectSameCheckpoint("unbroken", "killed", kSteps);
}

TEST_F(ProcessesTest, CtrlCSavesAndExitsAndASecondTrainerIsKeptOut) {
  Process first(Trainer("stopped", 20, "wait 7"));
  ASSERT_TRUE(first.ReadUntilStep(7));
  Process second(Trainer("stopped", 20));
  EXPECT_EQ(second.Wait(), 1);
  EXPECT_THAT(second.output(), HasSubstr("error[folder-in-use]"));

  first.Send(SIGINT);
  EXPECT_EQ(first.Wait(), 130);
  EXPECT_THAT(first.output(), HasSubstr("step 7 is saved"));
  EXPECT_THAT(Succeed(Trainer("stopped", 20)), HasSubstr("checkpoint-00000007"));
  Succeed(Trainer("unbroken", 20));
  ExpectSameCheckpoint("unbroken", "stopped", 20);
}

TEST_F(ProcessesTest, TwoRanksPassTheirOwnTests) {
  EXPECT_THAT(Succeed(kTwoRanks + "tests/train/two_ranks_test"), HasSubstr("PASSED"));
}

TEST_F(ProcessesTest, ARankThatDiesOrExitsEndsTheJobWhichThenResumes) {
  Process died(kTwoRanks + Trainer("broken", 20, "die 5"));
  EXPECT_NE(died.Wait(), 0) << died.output();
  Process exited(kTwoRanks + Trainer("broken", 20, "exit 13"));
  EXPECT_EQ(exited.Wait(), 1);
  EXPECT_THAT(exited.output(), HasSubstr("error[replica-failed]: rank 1 has exited"));

  EXPECT_THAT(Succeed(kTwoRanks + Trainer("broken", 20)), HasSubstr("checkpoint-00000012"));
  Succeed(kTwoRanks + Trainer("unbroken", 20));
  ExpectSameCheckpoint("unbroken", "broken", 20);
  EXPECT_THAT(Succeed(Trainer("broken", 22)), HasSubstr("warning[position-lost]"));
}

TEST_F(ProcessesTest, MpiIsLoadedOnlyBySeveralRanksAndItsAbsenceIsExplained) {
  folder.Write("libmpi.so.40", "not a library");
  const std::string without_mpi = "LD_LIBRARY_PATH='" + folder.path().string() + "' ";
  Succeed(without_mpi + Trainer("alone", 1));
  Process rank(without_mpi + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 " + Trainer("rank", 1));
  EXPECT_EQ(rank.Wait(), 1);
  EXPECT_THAT(rank.output(), HasSubstr("cannot load Open MPI"));
}

}  // namespace
}  // namespace sluice
