#pragma once

#include "runtime/gradient/forward_pass.hpp"

#include <set>

namespace weft::runtime {

/// Makes `passes.backward` independent of changes that follow `passes.forward`. The forward pass ends by
/// copying each parameter, and each of `external_arrays`, that the backward pass reads. The backward pass
/// reads those snapshots instead.
void add_snapshots(ForwardPassBuilder::Passes& passes, const std::set<StoragePtr>& external_arrays,
                   const std::shared_ptr<Context>& context);

} // namespace weft::runtime
