#pragma once

#include "tools/jobs/results.hpp"

#include <weft/dsl/error.hpp>

#include <dirent.h>

#include <filesystem>
#include <functional>
#include <map>

namespace weft::jobs {

/// The unmodified results of an earlier run, which a commit would replace.
struct PreviousResults {
    std::string completion_text; ///< The contents of the completion file; empty if it is absent.
    std::vector<std::string> stale_file_names; ///< The files that would be deleted without a replacement.
};

/// Writes the results of a run to a directory, replacing those of the previous run.
///
/// A hidden manifest contains a digest of each file that Weft wrote. Only a file that still matches its
/// digest is replaced or deleted, and never an input. New files are written to a staging directory, and
/// renamed once all are complete.
class OutputDirectory final : public ResultSink {
public:
    struct Options {
        std::string completion_file_name;
        std::vector<std::filesystem::path> inputs;
        /// Throws to prevent the replacement of the previous results.
        std::function<void(const PreviousResults&)> check_previous_results;
        /// See `RunOptions::on_busy`.
        std::function<void(const std::string&)> on_busy;
    };

    /// Throws `UserError` unless `directory` is writable or can be created. If it exists, locks it and
    /// removes the staging directory of an interrupted run. Otherwise the first write creates and locks it.
    OutputDirectory(std::filesystem::path directory, Options options);
    ~OutputDirectory() override;
    OutputDirectory(const OutputDirectory&) = delete;
    OutputDirectory& operator=(const OutputDirectory&) = delete;

    void reserve_file_names(const std::vector<std::string>& file_names) override;
    void require_storage(StorageSize required_storage) const override;
    /// Appends to the NumPy file `<name>.npy`.
    void append(const std::string& name, const Shape& shape, const AnyArray& chunk,
                std::int64_t count) override;
    void write_text(const std::string& file_name, std::string_view text) override;

    /// Publishes the files in the order in which they were reserved, and `completion_file_name` last, so a
    /// directory that contains that file is complete.
    void commit();

private:
    using Manifest = std::multimap<std::string, std::string>;

    /// Waits for the lock of the directory, which must exist, and then removes any staging directory.
    void lock_directory();
    /// Returns the unmodified files that Weft wrote to the directory, with their digests. Throws `UserError`
    /// if committing would replace an input or any other file, or if `check_previous_results` throws it.
    Manifest find_owned_files() const;
    /// Returns the staging path of `name`. The first call creates the staging directory.
    std::filesystem::path get_staging_path(const std::string& name);
    void publish_manifest(const Manifest& manifest);

    std::filesystem::path directory_;
    std::filesystem::path existing_directory_; ///< `directory_`, or its nearest existing ancestor.
    std::vector<std::string> file_names_;
    Options options_;
    /// The open directory, whose descriptor holds the lock.
    std::unique_ptr<DIR, int (*)(DIR*)> lock_{nullptr, ::closedir};
    /// A uniquely named file in the staging directory. It detects that another process has replaced that
    /// directory, which is possible if the file system has no locks or the locked directory was deleted.
    std::filesystem::path staging_marker_;
};

} // namespace weft::jobs
