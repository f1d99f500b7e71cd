#pragma once

#include <weft/runtime/array.hpp>

#include <map>

namespace weft::jobs {

/// The storage that the results of a run need.
struct StorageSize {
    double disk_bytes = 0;
    /// The memory needed to concatenate arrays of several chunks. A single-chunk array is retained without a
    /// copy.
    double concatenation_bytes = 0;
};

/// The destination of the output arrays and files of a run.
class ResultSink {
public:
    virtual ~ResultSink() = default;

    /// Declares every file that the job will write. Throws `UserError` if writing them would replace an input
    /// or a file that Weft does not own.
    virtual void reserve_file_names(const std::vector<std::string>& file_names) = 0;
    /// Throws `UserError` if less than `required_storage` is available.
    virtual void require_storage(StorageSize required_storage) const = 0;
    /// Appends the first `count` elements of `chunk` to the output array `name`, whose final shape is
    /// `shape`.
    virtual void append(const std::string& name, const Shape& shape, const AnyArray& chunk,
                        std::int64_t count) = 0;
    virtual void write_text(const std::string& file_name, std::string_view text) = 0;
};

/// Keeps the output arrays in device memory, and discards all other files.
class InMemoryResults final : public ResultSink {
public:
    explicit InMemoryResults(Device device) : device_(std::move(device)) {}

    void reserve_file_names(const std::vector<std::string>& /*file_names*/) override {}
    void require_storage(StorageSize required_storage) const override;
    void append(const std::string& name, const Shape& shape, const AnyArray& chunk,
                std::int64_t count) override;
    void write_text(const std::string& /*file_name*/, std::string_view /*text*/) override {}

    std::map<std::string, AnyArray> take_arrays() && { return std::move(arrays_); }

private:
    Device device_;
    std::map<std::string, AnyArray> arrays_;
    std::map<std::string, std::int64_t> appended_row_counts_;
};

} // namespace weft::jobs
