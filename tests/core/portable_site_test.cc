#include "core/diagnostics/portable_site.h"

#include <gtest/gtest.h>

namespace sluice {
namespace {

TEST(PortableSiteTest, APathTellsNothingOfTheMachine) {
  for (const char* path : {"/home/ann/net.cc", "../../home/ann/net.cc", "a/../../ann/net.cc",
                           R"(C:\Users\ann\net.cc)", R"(\\server\ann\net.cc)", "/ann/net.cc/"})
    EXPECT_EQ(PortablePath(path), "net.cc") << path;
  for (const char* path : {"net.cc", "src/net.cc", "src/..hidden/net.cc", ""})
    EXPECT_EQ(PortablePath(path), path);
}

TEST(PortableSiteTest, NorDoesTheNameOfAFunction) {
  const SourceFrame frame = {"void Add(F) [F = (lambda at /home/ann b/net.cc:3:14)]", "net.cc", 9};
  EXPECT_EQ(Portable(frame).function, "void Add(F) [F = (lambda at net.cc:3:14)]");
  const SourceFrame of_model = {"node `/block/look at /Conv`", "/home/ann/net.onnx"};
  EXPECT_EQ(Portable(of_model).function, of_model.function);
}

}  // namespace
}  // namespace sluice
