#include "kernels/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace contend {

extern const Kernels scalar_kernels;
extern const Kernels baseline_kernels;
#ifdef CONTEND_X86
extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;
#endif

std::vector<const Kernels*> supported_kernels() {
    std::vector<const Kernels*> supported{&baseline_kernels};
#ifdef CONTEND_SCALAR
    supported.insert(supported.begin(), &scalar_kernels);
#endif
#ifdef CONTEND_X86
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
        supported.push_back(&avx2_kernels);
        if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd")) {
            supported.push_back(&avx512_kernels);
        }
    }
#endif
    return supported;
}

const Kernels& chosen_kernels() {
    const auto supported = supported_kernels();
    const char* variable = std::getenv("CONTEND_ISA");
    const std::string wanted = variable == nullptr ? "" : variable;
    if (wanted.empty()) return *supported.back();
    std::string names;
    for (const Kernels* kernels : supported) {
        if (wanted == kernels->name) return *kernels;
        names += std::string(names.empty() ? "" : ", ") + kernels->name;
    }
    throw std::invalid_argument("CONTEND_ISA is '" + wanted + "', but this CPU runs only " + names);
}

}  // namespace contend
