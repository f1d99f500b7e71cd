#include <weft/dsl/error.hpp>

#include <format>

namespace weft {

TraceError::TraceError(Location location, const std::string& message)
    : UserError(location.line > 0 ? std::format("{}:{}: ", location.file, location.line) : "", message) {}

InternalError::InternalError(const std::string& message, Location location)
    : Error(std::format("internal error at {}:{}: ", location.file, location.line), message) {}

} // namespace weft
