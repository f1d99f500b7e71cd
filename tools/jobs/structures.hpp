#pragma once

#include "tools/jobs/values.hpp"

#include <weft/kernels/spatial.hpp>

namespace weft::jobs {

/// The spatial structures that a script declares under "grids", "meshes" and "bvhs".
class Structures {
public:
    /// Builds the meshes and BVHs, and registers the id of each structure in `arrays`.
    Structures(Script& script, NamedArrays& arrays, const Device& device);

    /// Reads a "build" or "refit" step, and returns the function that submits it.
    std::function<void()> read_step(Script& step) const;

    /// Rebuilds every mesh and BVH from the current contents of its arrays.
    void rebuild() const;

private:
    using Tree = std::variant<Mesh, Bvh>;

    void read_grid(Script& entry, const std::string& name, const Json& steps, const Device& device);
    Tree read_tree(Script& entry, bool is_mesh) const;

    const NamedArrays& arrays_;
    std::map<std::string, HashGrid> grids_;
    std::map<std::string, Tree> trees_;
};

} // namespace weft::jobs
