#include <weft/dsl/kernel.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

namespace weft::dynamic {

const AnyKernel& get_or_create_kernel(std::string_view name, const KernelKey& key,
                                      const std::function<void()>& body) {
    using Instantiations = std::deque<std::pair<KernelKey, AnyKernel>>;
    static std::mutex mutex;
    // Never destroyed, so that static destructors can launch kernels.
    static auto* const kernels = new std::map<std::string, Instantiations>;
    const std::scoped_lock lock(mutex);
    Instantiations& instantiations = (*kernels)[std::string(name)];
    if (const auto found = std::ranges::find(instantiations, key, &Instantiations::value_type::first);
        found != instantiations.end()) {
        return found->second;
    }
    const AnyKernel kernel(name, body);
    kernel.ir(); // `body` may capture by reference.
    return instantiations.emplace_back(key, kernel).second;
}

} // namespace weft::dynamic
