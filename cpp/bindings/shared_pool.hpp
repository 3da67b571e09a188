// A pool that Python threads share: any number of readers, or one writer, who keeps it across lifecycle
// events. The GIL guards the bookkeeping, so an uncontended turn costs a few plain increments.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "pool/pool.hpp"

namespace contend::bindings {

class SharedPool {
  public:
    explicit SharedPool(Pool pool) : pool_(std::move(pool)) {}

    // Access for as long as it lives. Create and destroy it with the GIL held.
    template <bool writes>
    class Turn {
      public:
        explicit Turn(SharedPool& shared)
            : shared_(shared), nested_(shared.writer_ == std::this_thread::get_id()) {
            if (nested_) return;
            const std::uint64_t ticket = shared.next_ticket_++;  // first come, first served: nobody starves
            while (shared.serving_ != ticket || (writes && shared.readers_ > 0)) {
                const pybind11::gil_scoped_release release;
                std::this_thread::sleep_for(std::chrono::microseconds(50));
            }
            if constexpr (writes) {
                shared.writer_ = std::this_thread::get_id();
            } else {
                ++shared.readers_;
                ++shared.serving_;
            }
        }

        ~Turn() {
            if (nested_) return;
            if constexpr (writes) {
                shared_.writer_ = {};
                ++shared_.serving_;
            } else {
                --shared_.readers_;
            }
        }

        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;

        std::conditional_t<writes, Pool, const Pool>* operator->() const { return &shared_.pool_; }
        std::conditional_t<writes, Pool, const Pool>& operator*() const { return shared_.pool_; }

      private:
        SharedPool& shared_;
        bool nested_;
    };

    Turn<false> read() { return Turn<false>(*this); }
    Turn<true> write() { return Turn<true>(*this); }

  private:
    Pool pool_;
    std::uint64_t next_ticket_ = 0;
    std::uint64_t serving_ = 0;
    int readers_ = 0;
    std::thread::id writer_;
};

}  // namespace contend::bindings
