// Lets go of the GIL in a way that survives the interpreter's exit.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace contend::bindings {

// Makes a call to Python's C API that may wait for the GIL. At exit, Python before 3.14 ends a daemon thread
// there by unwinding its stack, which would abort the process or free objects without the GIL. The thread
// sleeps instead until the process is gone, as it does from 3.14 on.
template <class Call>
auto sleeping_at_exit(Call call) noexcept {
    try {
        return call();
    } catch (...) {
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

class WithoutGil {
  public:
    WithoutGil() : thread_(PyEval_SaveThread()) {}
    ~WithoutGil() {
        sleeping_at_exit([this] { PyEval_RestoreThread(thread_); });
    }

    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;

  private:
    PyThreadState* thread_;
};

// Calls Python code, which may hand the GIL to another thread.
template <class... Arguments>
pybind11::object call_python(pybind11::handle function, const Arguments&... arguments) {
    const pybind11::tuple packed = pybind11::make_tuple(arguments...);
    PyObject* result = sleeping_at_exit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
    if (result == nullptr) throw pybind11::error_already_set();
    return pybind11::reinterpret_steal<pybind11::object>(result);
}

}  // namespace contend::bindings
