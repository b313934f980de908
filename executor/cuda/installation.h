#pragma once

#include <string>
#include <vector>

namespace sluice::cuda {

// `CUDA_HOME`, or the toolkit's usual place.
std::string ToolkitFolder();

// The files of NVIDIA's that match `name`: in a folder of the toolkit, and then in the folder of
// that name in pip's `nvidia` packages. Those are the ones that the Python of this environment
// sees.
std::vector<std::string> FindInstalled(const std::string& toolkit_folder,
                                       const std::string& package_folder, const std::string& name);

}  // namespace sluice::cuda
