#include "tools/cli/check.hpp"
#include "tools/cli/file_watcher.hpp"
#include "tools/cli/standard_output.hpp"
#include "tools/cli/status_line.hpp"
#include "tools/jobs/run.hpp"

#include <weft/dsl/join_text.hpp>
#include <weft/runtime/memory.hpp>

#include <CLI/CLI.hpp>

#include <format>
#include <iostream>
#include <regex>
#include <sstream>

namespace {

using namespace weft;

constexpr int runtime_error_status = 1;
constexpr int bad_input_status = 2;

jobs::Shard parse_shard(const std::string& text) {
    std::smatch match;
    if (!std::regex_match(text, match, std::regex(R"((\d{1,9})/(\d{1,9}))")) ||
        std::stoi(match[1]) >= std::stoi(match[2])) {
        throw UserError(std::format("--shard takes K/N with K from 0 to N - 1, not \"{}\"", text));
    }
    return {std::stoi(match[1]), std::stoi(match[2])};
}

/// Zero-pads the shard's index, so that the directories of all shards sort in order of concatenation.
std::filesystem::path get_default_output_directory(const jobs::RunOptions& options, bool is_sharded) {
    const std::filesystem::path directory = "out" / options.script.stem();
    const auto [index, count] = options.shard;
    return is_sharded
               ? directory / std::format("shard-{:0{}}-of-{}", index, std::to_string(count).size(), count)
               : directory;
}

void add_script_options(CLI::App& command, jobs::ScriptOptions& options) {
    command.add_option("script", options.script, "A JSON script")->required()->type_name("SCRIPT");
    command.add_option("--device", options.device, "Default: a usable GPU, else the CPU")
        ->type_name("cpu|cuda|cuda:N");
    command.add_option("--set", options.overrides, "Override a script key; repeatable")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    command.add_flag_callback("--no-fuse", [&] { options.graph.fuse = false; },
                              "One pass per recorded launch");
}

void print_error(const std::exception& error) {
    std::cerr << "weft: " << error.what() << '\n';
}

/// Must not throw, because kernels call it. `write_standard_output` later reports a failed write.
void print_log(LogLevel level, std::string_view message) {
    if (level == LogLevel::Output) {
        std::fwrite(message.data(), 1, message.size(), stdout);
    } else if (level == LogLevel::Warning) {
        std::cerr << std::format("weft: {}\n", message);
    }
}

void run_once(const Device& device, jobs::RunOptions& options, const Source::FileObserver& observer) {
    const jobs::JobResult result = [&] {
        cli::StatusLine status;
        options.progress = [&](const std::string& activity) { status.set_activity(activity); };
        options.on_busy = [&](const std::string& cause) {
            status.set_activity("waiting");
            status.print_message(std::format("weft: {}; waiting for it to finish", cause));
        };
        jobs::Script script(options.script, options.overrides, observer);
        return run_script(script, device, options);
    }();
    cli::write_standard_output(result.summary);
    result.throw_if_not_converged();
}

/// Implements --watch. A failed run keeps the previous results. All runs share `device`, so the library's
/// kernels are compiled only once.
void run_on_every_change(const Device& device, jobs::RunOptions& options) {
    for (;;) {
        cli::FileWatcher watcher;
        try {
            run_once(device, options, [&](const std::filesystem::path& path) { watcher.add(path); });
        } catch (const std::exception& error) {
            print_error(error);
        }
        watcher.wait_for_change();
    }
}

void add_run_command(CLI::App& app, jobs::RunOptions& options) {
    CLI::App& command = *app.add_subcommand("run", "Run a job and write its results");
    add_script_options(command, options);
    command
        .add_option("--out", options.out,
                    "Output directory; default out/<script name>, with a subdirectory for a shard")
        ->type_name("DIR");
    command.add_flag_callback("--overwrite", [&] {
        options.overrides.push_back(std::format("{}=true", jobs::overwrite_key));
    }, "Replace another job's results in the output directory");
    command.add_option("--threads", options.threads, "Maximum number of CPU threads; default all")
        ->check(CLI::Range(1, 1 << 16));
    command.add_option("--repeat", options.repeat, "Replay this many times and report the median")
        ->check(CLI::Range(1, 1 << 24));
    const CLI::Option* shard_option = command
                                          .add_option_function<std::string>("--shard",
                                                                            [&](const std::string& text) {
        options.shard = parse_shard(text);
    }, "Run only shard K (zero-based) of N")
                                          ->type_name("K/N");
    command.add_flag("--profile", options.graph.profile, "Report the time that each kernel takes");
    const CLI::Option* watch_flag = command.add_flag("--watch")->description(
        "Run again whenever the script or a file that it names changes");
    command.callback([&options, shard_option, watch_flag] {
        const Device device = Device::open(options.device, {.threads = options.threads, .log = print_log});
        if (options.out.empty()) {
            options.out = get_default_output_directory(options, shard_option->count() > 0);
        }
        watch_flag->count() > 0 ? run_on_every_change(device, options) : run_once(device, options, {});
    });
}

void add_show_command(CLI::App& app, jobs::ScriptOptions& options, ShowOptions& show_options) {
    static const std::map<std::string, Listing> listings{
        {"schedule", Listing::Schedule}, {"ir", Listing::Ir},     {"llvm", Listing::Llvm},
        {"asm", Listing::Assembly},      {"cuda", Listing::Cuda}, {"ptx", Listing::Ptx}};
    CLI::App& command = *app.add_subcommand("show", "Print a job's schedule or generated code");
    add_script_options(command, options);
    command
        .add_option_function<std::string>(
            "--as", [&](const std::string& name) { show_options.listing = listings.at(name); },
            "The listing to print; default schedule")
        ->check(CLI::IsMember(listings));
    command.add_option("--kernel", show_options.kernel, "Print only this kernel")->type_name("NAME");
    command.add_option("--arch", show_options.arch, "A GPU architecture, which need not be present")
        ->type_name("sm_NN");
    command.callback([&] { cli::write_standard_output(jobs::show_script(options, show_options)); });
}

void print_devices() {
    for (const DeviceInfo& device : Device::list()) {
        cli::write_standard_output(
            std::format("{:8}{}{}\n", device.name, device.usable ? "" : "unavailable: ", device.description));
    }
}

void print_cache() {
    const CacheStatus status = get_cache_status();
    cli::write_standard_output(std::format("{}\n{} kernels, {} of at most {}\n", status.directory,
                                           status.entry_count,
                                           format_bytes(static_cast<double>(status.bytes)),
                                           format_bytes(static_cast<double>(status.max_bytes))));
}

int run_command(int argc, char** argv) {
    CLI::App app("Runs kernels that are compiled at run time, on all CPU cores or on a GPU.", "weft");
    app.require_subcommand(1);
    app.set_version_flag("--version", "weft " WEFT_VERSION);
    jobs::RunOptions options;
    ShowOptions show_options;
    add_run_command(app, options);
    add_show_command(app, options, show_options);
    app.add_subcommand("check", "Compile every kernel in a file of Warp source")
        ->add_option_function<std::string>("file", cli::check_source, "A .py file")
        ->required()
        ->type_name("FILE");
    app.add_subcommand("builtins", "List the functions that Warp source can call")->callback([] {
        cli::write_standard_output(join_text(Source::builtin_names(), "\n") + '\n');
    });
    app.add_subcommand("devices", "List the devices")->callback(print_devices);
    app.add_subcommand("cache", "Show or empty the kernel cache")
        ->callback(print_cache)
        ->add_flag_callback("--clear", clear_cache, "Delete all cached kernels");
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        std::ostringstream help_text;
        if (app.exit(error, help_text) != 0) {
            return bad_input_status;
        }
        cli::write_standard_output(help_text.str());
    }
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    try {
        return run_command(argc, argv);
    } catch (const std::exception& error) {
        print_error(error);
        return dynamic_cast<const UserError*>(&error) != nullptr ? bad_input_status : runtime_error_status;
    }
}
