#pragma once

#include <weft/dsl/source.hpp>

#include <map>

namespace weft::source {

/// Returns Warp's named types, such as "float32", "vec3" and "mat22d".
const std::map<std::string, Type, std::less<>>& get_warp_types();

} // namespace weft::source
