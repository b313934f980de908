#pragma once

#include <string>
#include <vector>

#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {

// Runs a model in ONNX's syntax on each engine.
class OnnxModelFixture : public EngineTest {
 protected:
  void Open(const std::string& text, int opset = 18) {
    graph = Unwrap(LoadContents(OnnxFromSyntax(text, opset)));
  }

  // The declared outputs.
  absl::StatusOr<Fetched> Try(const std::vector<Feed>& feeds) const {
    const std::vector<Value> outputs = graph.outputs();
    return NewSession().Run(feeds, std::vector<Endpoint>(outputs.begin(), outputs.end()));
  }
  Fetched Outputs(const std::vector<Feed>& feeds) const { return Unwrap(Try(feeds)); }
};

}  // namespace sluice
