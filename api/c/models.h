#pragma once

#include <deque>
#include <mutex>

#include "frontend/graph.h"
#include "sluice/c_api.h"

struct sluice_model {
  // What a port's pointers lead to.
  struct Description {
    std::string name;
    sluice::Shape shape;
    sluice::Dims dims;
    std::vector<const char*> dim_names;
  };
  struct Ports {
    std::vector<sluice_port> inputs;
    std::vector<sluice_port> outputs;
    std::vector<sluice_port> variables;
    std::deque<Description> descriptions;
  };

  sluice::Graph graph;
  // Working out the outputs' shapes takes time, so the ports are listed only when asked for.
  mutable std::mutex listing;
  mutable std::unique_ptr<const Ports> ports;
};
