#include <weft/dsl/builder.hpp>
#include <weft/dsl/functions.hpp>

namespace weft {

void use_deterministic_atomics(Location location) {
    ir::Builder::current(location).function().has_deterministic_atomics = true;
}

} // namespace weft
