#pragma once

#include "codegen/gradient/adjoint.hpp"
#include "runtime/core/operations.hpp"

#include <set>

namespace weft::runtime {

/// Activity analysis. An array is active if it is varied (it depends differentiably on an input) and useful
/// (an output depends differentiably on it).
class ActivityAnalysis {
public:
    ActivityAnalysis(const Operations& operations, const std::vector<AnyArray>& inputs,
                     const std::vector<AnyArray>& outputs);

    bool is_active(const StoragePtr& array) const {
        return varied_.contains(array) && useful_.contains(array);
    }
    bool writes_active_array(const Operation& operation) const;
    codegen::gradient::LaunchProperties get_launch_properties(const Launch& launch) const;

private:
    std::set<StoragePtr> varied_;
    std::set<StoragePtr> useful_;
};

} // namespace weft::runtime
