#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)

namespace weft {

/// A location in user source code. As a default argument, `Location::here()` evaluates to the call site.
struct Location {
    const char* file = "";
    int line = 0;

    static constexpr Location here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        return {file, line};
    }
};

/// The base class of all exceptions that Weft throws.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& message) : runtime_error(message) {}
    Error(const std::string& location_prefix, const std::string& reason)
        : runtime_error(location_prefix + reason), reason_offset_(location_prefix.size()) {}

    /// The message without its file and line prefix, if any.
    const char* reason() const { return what() + reason_offset_; }

private:
    std::size_t reason_offset_ = 0;
};

/// Invalid use of the API, such as a shape mismatch, an invalid setting or an unavailable device.
class UserError : public Error {
public:
    using Error::Error;
};

/// An error in a kernel's source, detected during tracing.
class TraceError : public UserError {
public:
    TraceError(Location location, const std::string& message);
};

/// The requested allocations exceed the device's available memory.
class OutOfMemory : public UserError {
public:
    using UserError::UserError;
};

/// A run-time fault in a kernel: an out-of-bounds index, an integer division by zero, or a row resized beyond
/// its capacity.
class KernelFault : public Error {
public:
    using Error::Error;
};

/// NVIDIA's driver or compiler reported a failure.
class DeviceError : public Error {
public:
    using Error::Error;
};

/// Writing a file failed.
class OutputError : public Error {
public:
    using Error::Error;
};

/// A bug in Weft.
class InternalError : public Error {
public:
    explicit InternalError(const std::string& message, Location location = Location::here());
};

} // namespace weft

#pragma GCC visibility pop
